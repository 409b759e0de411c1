// An epidemic on a graph that changes every day: a ready model, with intervals. It takes a dataset
// file, such as that of `halograph fetch england_covid -o covid.h5`, or simulates one.
//
//     epidemic [DEVICES [DATA.h5]]        epidemic cuda:0 covid.h5

#include <iostream>
#include <random>

#include <halograph/halograph.hpp>

using namespace halograph;

/// Each day a town gets travellers from one other, who bring cases that show the day after.
Dataset simulate_epidemic(int towns, int days) {
  std::mt19937 random(1);
  Sequence country;
  std::vector<float> cases(towns, 10);
  for (int day = 0; day < days; ++day) {
    std::vector<Edge> journeys;
    for (int town = 0; town < towns; ++town) {
      const auto from = static_cast<int>(random() % towns);
      journeys.push_back({NodeId{from}, NodeId{town}});
      const float outbreak = random() % 10 == 0 ? 100 : 0;
      cases.push_back(0.2F * cases[day * towns + town] + 0.6F * cases[day * towns + from] +
                      outbreak);
    }
    country.graphs.emplace_back(towns, journeys);
  }
  cases.resize(days * towns);
  country.readings = {days, towns, 1, cases};
  for (int town = 0; town < towns; ++town)
    country.node_ids.push_back("town " + std::to_string(town));
  Dataset dataset{.features = {"cases"}};
  dataset.sequences = {country};
  return dataset;
}

int main(int count, char** words) try {
  const Dataset dataset = count > 2 ? load_dataset(words[2]) : simulate_epidemic(20, 150);
  const JobOptions job{.launch = {.devices = count > 1 ? words[1] : "auto"}};

  // Tomorrow's cases from the last three days.
  const ModelSettings settings{
      .name = "dcrnn", .hidden = 16, .hops = 1, .size = {3, 1}, .quantiles = {0.1, 0.9}};
  const TrainedModel model = train(dataset, {.model = settings, .epochs = 15, .job = job}).model;
  const Evaluation scores = evaluate(model, dataset, job);
  const Sequence tomorrow = forecast(model, dataset, {}, job).sequences[0];
  if (!is_main_process()) return 0;

  // A node's columns are the forecast, and then each quantile.
  const std::vector<float> values = tomorrow.readings.read_all();
  std::cout << scores.verdict() << "\nTomorrow in " << tomorrow.node_ids[0] << ": " << values[0]
            << ", and likely " << values[1] << " to " << values[2] << '\n';
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
