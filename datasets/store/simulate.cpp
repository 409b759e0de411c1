#include <fmt/format.h>

#include <cmath>

#include <halograph/datasets/csv_writer.hpp>
#include <halograph/datasets/simulate.hpp>
#include <halograph/kernels/error.hpp>
#include <halograph/kernels/random.hpp>

namespace halograph {
namespace {

constexpr int steps_a_day = 96;

/// One-way streets that run east and south.
Snapshot street_grid(int side) {
  std::vector<Edge> edges;
  for (int node = 0; node < side * side; ++node) {
    if (node % side + 1 < side) edges.push_back({NodeId{node}, NodeId{node + 1}, 1});
    if (node / side + 1 < side) edges.push_back({NodeId{node}, NodeId{node + side}, 0.5});
  }
  return {std::int64_t{side} * side, edges};
}

double rush(int step) {
  const double hour = 24.0 * (step % steps_a_day) / steps_a_day;
  const bool weekend = step / steps_a_day % 7 >= 5;
  const auto peak = [hour](double at) { return std::exp(-(hour - at) * (hour - at) / 2); };
  return (weekend ? 0.3 : 1.0) * (peak(8) + peak(17.5));
}

}  // namespace

Dataset simulate_traffic(const TrafficOptions& options) {
  const Snapshot streets = street_grid(options.side);
  const int steps = options.days * steps_a_day;
  std::uint64_t draws = 0;
  const auto random = [&] { return kernels::uniform(kernels::mix(options.seed, draws++)); };

  std::vector<float> speeds;
  std::vector<double> queues(streets.nodes());
  for (int step = 0; step < steps; ++step) {
    std::vector<double> next(queues.size());
    for (const Edge& street : streets.edges()) {
      next[number(street.source)] += 0.25 * street.weight * queues[number(street.target)];
    }
    for (std::size_t node = 0; node < queues.size(); ++node) {
      next[node] += 0.55 * queues[node] + 0.15 * rush(step) + (random() < 0.003 ? 1.5 : 0);
      const double speed = 60 / (1 + next[node]) + 2 * (random() - 0.5);
      speeds.push_back(random() < 0.01 ? std::nanf("")
                                       : static_cast<float>(std::round(10 * speed) / 10));
    }
    queues = std::move(next);
  }

  // Monday, 1 January 2024.
  Sequence sequence{.start = 19'723 * microseconds_a_day,
                    .readings = Readings(steps, streets.nodes(), 1, std::move(speeds)),
                    .graphs = {streets}};
  for (int node = 0; node < streets.nodes(); ++node) {
    sequence.node_ids.push_back(fmt::format("r{}c{}", node / options.side, node % options.side));
  }
  return {.features = {"value"},
          .cadence = {.clock = Clock::local, .step = microseconds_a_day / steps_a_day},
          .sequences = {std::move(sequence)}};
}

void write_tables(const Dataset& dataset, const std::filesystem::path& signals,
                  const std::filesystem::path& edges) {
  if (!dataset.regular() || dataset.features.size() != 1) {
    throw Error("a wide table holds one series of one feature on one graph");
  }
  const Sequence& sequence = dataset.sequences[0];
  const std::vector<std::string>& ids = sequence.node_ids;
  write_csv(signals, [&](const WriteRow& write) {
    std::vector<std::string> row = {"time"};
    row.insert(row.end(), ids.begin(), ids.end());
    write(row);
    const std::vector<float> values = sequence.readings.read_all();
    for (std::int64_t step = 0; step < sequence.steps(); ++step) {
      row[0] = dataset.cadence.format(dataset.cadence.advance(sequence.start, step));
      for (std::int64_t node = 0; node < sequence.nodes(); ++node) {
        const float value = values[step * sequence.nodes() + node];
        row[1 + node] = std::isnan(value) ? "" : fmt::to_string(value);
      }
      write(row);
    }
  });
  write_csv(edges, [&](const WriteRow& write) {
    write({"source", "target", "weight"});
    for (const auto& [source, target, weight, type] : sequence.graphs[0].edges()) {
      write({ids[number(source)], ids[number(target)], fmt::to_string(weight)});
    }
  });
}

}  // namespace halograph
