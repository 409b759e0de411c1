// Inference in a service: the last fifth of a series arrives one step at a time, and each step is
// forecast before it comes. Without a model file it first trains a small model.
//
//     streaming [DEVICE [DATA.h5 [MODEL.h5]]]        streaming cuda:0 la.h5 model.h5

#include <cmath>
#include <iostream>

#include <halograph/halograph.hpp>

using namespace halograph;

int main(int count, char** words) try {
  const std::string device = count > 1 ? words[1] : "auto";
  const Dataset dataset =
      count > 2 ? load_dataset(words[2]) : simulate_traffic({.side = 3, .days = 6});
  const TrainOptions brief{.model = {.name = "dcrnn", .hidden = 16, .size = {4, 2}},
                           .epochs = 5,
                           .job = {.launch = {.devices = device}, .batch_size = 16}};
  const TrainedModel model = count > 3 ? load_model(words[3]) : train(dataset, brief).model;

  Forecaster service(model, {.device = device});
  const Sequence& series = dataset.sequences[0];
  if (series.node_ids != service.node_ids() || dataset.features != service.features())
    throw Error("the data must have the model's nodes and features, in its order");
  const std::vector<double> all = series.readings.read_all<double>();
  const std::int64_t features = series.readings.features();
  const std::int64_t cells = series.nodes() * features;

  Errors errors;
  for (std::int64_t step = series.steps() * 4 / 5; step < series.steps(); ++step) {
    // `[nodes, features]` in the data's units. NaN is a missing reading.
    const std::vector<double> readings(all.begin() + step * cells,
                                       all.begin() + (step + 1) * cells);
    if (service.ready()) {
      const Forecast next = service.forecast(1);
      for (std::int64_t node = 0; node < next.nodes; ++node) {
        // A node that has stopped reporting has no forecast.
        if (!std::isnan(readings[node * features]) && !std::isnan(next.at(0, node)))
          errors.add(next.at(0, node), readings[node * features]);
      }
    }
    const Snapshot& graph = series.graphs[series.graphs.size() > 1 ? step : 0];
    service.push(dataset.cadence.advance(series.start, step), readings, graph);
  }
  std::cout << errors.count << " readings were forecast a step ahead, with an MAE of "
            << errors.mae().value_or(NAN) << '\n';
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
