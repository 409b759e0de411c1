#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include <halograph/datasets/split.hpp>
#include <halograph/train/frames.hpp>

namespace halograph {
namespace {

/// The edges of a graph whose nodes are the frame's rows.
void add_edges(const Snapshot& graph, Frame& frame) {
  const std::vector<Edge> edges = graph.given_edges();
  frame.edge_index.resize(2 * edges.size());
  frame.edge_weight.resize(graph.edges().weighted() ? edges.size() : 0);
  for (std::size_t i = 0; i < edges.size(); ++i) {
    frame.edge_index[i] = number(edges[i].source);
    frame.edge_index[edges.size() + i] = number(edges[i].target);
    if (!frame.edge_weight.empty()) frame.edge_weight[i] = static_cast<float>(edges[i].weight);
  }
  frame.edge_features = graph.given_features().values;
}

/// `readings` is `[nodes, features]`.
std::vector<float> with_flags(std::span<const float> readings, std::size_t features) {
  std::vector<float> x(2 * readings.size());
  for (std::size_t i = 0; i < readings.size(); ++i) {
    if (std::isnan(readings[i])) continue;
    const std::size_t at = i + i / features * features;
    x[at] = readings[i];
    x[at + features] = 1;
  }
  return x;
}

}  // namespace

SequenceSource::Frames::Frames(std::vector<Frame> frames)
    : owned_(std::make_shared<const std::vector<Frame>>(std::move(frames))),
      views_(lent(*owned_).views_) {}

SequenceSource::Frames SequenceSource::Frames::lent(const std::vector<Frame>& frames) {
  std::vector<FrameView> views;
  views.reserve(frames.size());
  for (const auto& [x, edge_index, edge_weight, y, node_ids, edge_features] : frames)
    views.push_back({x, edge_index, edge_weight, y, node_ids, edge_features});
  return views;
}

std::vector<Frame> frames_of(const Sequence& sequence, Range steps) {
  if (steps.begin < 0 || steps.size() < 0 || steps.end > sequence.steps()) {
    throw Error(fmt::format("frames_of: steps {} to {} are not among the sequence's {}",
                            steps.begin, steps.end, sequence.steps()));
  }
  const std::int64_t features = sequence.readings.features();
  std::vector<Snapshot> graphs;
  for (std::int64_t step = steps.begin; step < steps.end; ++step) {
    const bool fixed = sequence.graphs.size() == 1;
    graphs.push_back(fixed && !graphs.empty() ? graphs[0] : sequence.graphs.read(fixed ? 0 : step));
  }
  const bool all_present = std::ranges::all_of(graphs, &Snapshot::all_present);
  const auto with_next = [&](Range some) {
    return Range{some.begin, std::min(some.end + 1, sequence.steps())};
  };
  std::vector<float> readings;
  if (all_present) readings = reals_as<float>(sequence.readings.read_steps(with_next(steps)));

  std::vector<Frame> frames(graphs.size());
  for (std::int64_t i = 0; i < steps.size(); ++i) {
    const Snapshot& graph = graphs[i];
    Frame& frame = frames[i];
    if (all_present) {
      add_edges(graph, frame);
    } else {
      std::vector<NodeId> nodes(graph.present_count());
      for (std::int32_t row = 0; row < std::ssize(nodes); ++row) {
        nodes[row] = graph.all_present() ? NodeId{row} : graph.present_nodes()[row];
        frame.node_ids.push_back(sequence.node_ids[number(nodes[row])]);
      }
      add_edges(graph.cut_to(nodes), frame);
      readings = sequence.readings.read(nodes, with_next({steps.begin + i, steps.begin + i + 1}));
    }
    const std::size_t cells = graph.present_count() * features;
    const auto now = std::span(readings).subspan(all_present ? i * cells : 0);
    frame.x = with_flags(now.first(cells), features);
    if (now.size() > cells) frame.y.assign(&now[cells], &now[cells] + cells);
  }
  return frames;
}

SequenceSource sequences_of(Dataset dataset, std::int64_t most_steps) {
  dataset.validate();
  require_signals(dataset);
  struct Stretches {
    Dataset dataset;
    std::vector<std::pair<std::size_t, Range>> each{};
  };
  const auto all = std::make_shared<Stretches>(Stretches{std::move(dataset)});
  for (std::size_t index = 0; index < all->dataset.sequences.size(); ++index) {
    const std::int64_t steps = all->dataset.sequences[index].steps();
    const std::int64_t length = most_steps > 0 ? std::min(most_steps, steps) : steps;
    for (std::int64_t first = 0; first < steps; first += length)
      all->each.emplace_back(index, Range{first, std::min(first + length, steps)});
  }
  return {.count = std::ssize(all->each),
          .steps = [all](std::int64_t index) { return all->each.at(index).second.size(); },
          .frames =
              [all](std::int64_t index) {
                const auto& [sequence, steps] = all->each.at(index);
                return frames_of(all->dataset.sequences[sequence], steps);
              },
          .concurrent = true};
}

}  // namespace halograph
