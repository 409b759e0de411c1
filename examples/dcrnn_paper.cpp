// Li et al.'s DCRNN (ICLR 2018) under its own protocol, on a dataset file with one feature, or on
// simulated traffic.
//
//     dcrnn_paper [DEVICES [DATA.h5 [EPOCHS]]]        dcrnn_paper cuda:0 la.h5

#include <cmath>
#include <iostream>

#include <halograph/halograph.hpp>

using namespace halograph;

constexpr int horizon = 12;

/// The speed as the target, then the paper's two inputs: the speed with 0 where it is missing, and
/// the time of day.
Dataset with_the_papers_inputs(Dataset dataset) {
  Sequence& series = dataset.sequences.at(0);
  std::vector<float> values;
  std::int64_t cell = 0;
  for (const float speed : series.readings.read_all()) {
    const std::int64_t time = dataset.cadence.advance(series.start, cell++ / series.nodes());
    const float of_day = static_cast<float>(time % microseconds_a_day) / microseconds_a_day;
    values.insert(values.end(), {speed, std::isnan(speed) ? 0 : speed, of_day});
  }
  series.readings = {series.steps(), series.nodes(), 3, values};
  dataset.features = {"target", "speed", "time of day"};
  return dataset;
}

/// Speeds are standardised with the zeros counted in, and the time of day is left as it is.
Scaler the_papers_scaler(const Dataset& dataset) {
  const Scaler fitted = Scaler::standard(dataset);
  return {{fitted.mean[1], fitted.mean[1], 0}, {fitted.scale[1], fitted.scale[1], 1}};
}

/// Two cells of 64. As in the authors' code, the walks are transposed and the gates' biases start
/// at 1.
std::shared_ptr<Cell> two_cells(Context& ctx, std::int64_t inputs) {
  std::vector<std::shared_ptr<const Cell>> cells;
  std::vector<float> bias(128, 1);
  bias.resize(192);
  for (const std::int64_t width : {inputs, std::int64_t{64}}) {
    cells.push_back(std::make_shared<GraphGru>(
        ctx, Basis::spreading, GraphGru::Options{.inputs = width, .hidden = 64, .hops = 2}));
    cells.back()->parameter(cells.back()->name() + ".bias").assign(bias);
  }
  return std::make_shared<CellStack>(cells);
}

int main(int count, char** words) try {
  const Dataset dataset = with_the_papers_inputs(
      count > 2 ? load_dataset(words[2]) : simulate_traffic({.side = 2, .days = 2}));
  const Scaler scaler = the_papers_scaler(dataset);
  const int epochs = count > 3 ? std::stoi(words[3]) : (count > 2 ? 55 : 1);

  launch({.devices = count > 1 ? words[1] : "auto"}, [&](Context& ctx) {
    Windows windows(ctx, dataset,
                    {.horizon = horizon, .batch_size = 64, .scaler = scaler, .targets = 1});
    const std::shared_ptr<Cell> encoder = two_cells(ctx, 2);
    const EncoderDecoder network(ctx, encoder, two_cells(ctx, 1), {.sampling_decay = 2000});
    const auto model = [&](const Batch& batch) {
      const Steps window(batch.inputs.graph(0), slice_channels(batch.inputs.stacked(), 1, 2));
      // The paper's decoder reads a missing speed as 0.
      const auto& [values, mask] = batch.target();
      const Tensor truth =
          choose(mask, values, Tensor::full(ctx, values.shape(), scaler.apply(0, 0)));
      Tensor forecast;
      ctx.step([&] { forecast = network(window, horizon, {truth}); });
      return forecast;
    };

    Adam adam({network}, {.epsilon = 1e-3, .clip_norm = 5});
    std::vector<Weight> best;
    double lowest = HUGE_VAL;
    for (int epoch = 0; epoch < epochs; ++epoch) {
      adam.set_learning_rate(0.01 * step_decay(epoch, {20, 30, 40, 50}, 0.1));
      for (const Batch& batch : windows.train()) {
        adam.step([&] { return masked_mae(model(batch), batch.target()) * scaler.scale[0]; });
      }
      const double error = windows.loss(Part::validation, model).value() * scaler.scale[0];
      if (ctx.is_main()) std::clog << "epoch " << epoch + 1 << ": validation MAE " << error << '\n';
      if (error < lowest) best = read_weights(network);
      lowest = std::min(lowest, error);
    }

    write_weights(network, best);
    const Scores test = windows.evaluate(Part::test, model).model;
    for (const int step : {3, 6, 12}) {
      if (ctx.is_main())
        std::cout << "test MAE at step " << step << ": " << test.by_horizon[step - 1].mae().value()
                  << '\n';
    }
  });
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
