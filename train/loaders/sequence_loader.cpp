#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>
#include <utility>

#include <halograph/train/sequence_loader.hpp>

#include <halograph/train/plans.hpp>
#include <halograph/train/unions.hpp>

namespace halograph {
namespace {

using Options = SequenceLoader::Options;

std::string name_of_frame(std::size_t sequence, std::size_t step) {
  return fmt::format("snapshot {} of sequence {}", step, sequence);
}

std::int64_t checked_rows(const Frame& frame, const Options& options, const std::string& name) {
  const std::int64_t rows =
      frame.node_ids.empty() ? std::ssize(frame.x) / options.inputs : std::ssize(frame.node_ids);
  if (std::ssize(frame.x) != rows * options.inputs) {
    throw Error(fmt::format("{}: x has {} values, which is not {} for each of its nodes", name,
                            frame.x.size(), options.inputs));
  }
  if (!frame.y.empty() && std::ssize(frame.y) != rows * options.outputs) {
    throw Error(fmt::format("{}: y has {} values, but {} nodes with {} outputs need {}", name,
                            frame.y.size(), rows, options.outputs, rows * options.outputs));
  }
  if (!std::all_of(frame.x.begin(), frame.x.end(), [](float x) { return std::isfinite(x); })) {
    throw Error(name + ": x holds NaN or infinity. Fill it in, and flag it in another channel");
  }
  if (std::any_of(frame.y.begin(), frame.y.end(), [](float y) { return std::isinf(y); })) {
    throw Error(name + ": y holds infinity. Use NaN for a target that is missing");
  }
  return rows;
}

/// One numbering for all the nodes of a sequence.
struct Numbering {
  std::int32_t nodes = 0;
  std::vector<std::vector<std::int32_t>> node_of_row;  ///< For each frame.
};

Numbering number_nodes(const std::vector<Frame>& frames, std::size_t sequence,
                       const Options& options) {
  const bool named = std::any_of(frames.begin(), frames.end(),
                                 [](const Frame& frame) { return !frame.node_ids.empty(); });
  Numbering numbering;
  std::unordered_map<std::string_view, std::int32_t> known;
  for (std::size_t step = 0; step < frames.size(); ++step) {
    const std::string name = name_of_frame(sequence, step);
    std::vector<std::int32_t>& nodes =
        numbering.node_of_row.emplace_back(checked_rows(frames[step], options, name));
    if (named && frames[step].node_ids.size() != nodes.size()) {
      throw Error(name + " has no node_ids, though other snapshots of that sequence have");
    }
    std::iota(nodes.begin(), nodes.end(), 0);
    for (std::size_t row = 0; named && row < nodes.size(); ++row) {
      nodes[row] = known.try_emplace(frames[step].node_ids[row], known.size()).first->second;
    }
    const auto count = static_cast<std::int32_t>(named ? known.size() : nodes.size());
    numbering.nodes = std::max(numbering.nodes, count);
  }
  return numbering;
}

Snapshot graph_of(const Frame& frame, const std::vector<std::int32_t>& node_of_row,
                  std::int32_t nodes, const std::string& name) {
  const std::int64_t rows = std::ssize(node_of_row);
  Snapshot own = Snapshot::from_edge_index(rows, frame.edge_index, frame.edge_weight, name);
  if (frame.node_ids.empty() && rows == nodes) return own;

  std::vector<std::uint8_t> present(nodes);
  for (std::int64_t row = 0; row < rows; ++row) {
    if (std::exchange(present[node_of_row[row]], 1) == 0) continue;
    throw Error(fmt::format("{} lists node '{}' twice", name, frame.node_ids[row]));
  }
  std::vector<Edge> edges = own.edges();
  for (Edge& edge : edges) {
    edge.source = NodeId{node_of_row[number(edge.source)]};
    edge.target = NodeId{node_of_row[number(edge.target)]};
  }
  return Snapshot(nodes, edges).with_present(std::move(present));
}

}  // namespace

struct SequenceLoader::Data {
  /// `[steps, this shard's nodes, channels]` for each sequence.
  using Features = std::vector<std::vector<float>>;

  Context& ctx;
  Options options;
  Unions unions;
  std::vector<Window> windows{};
  std::vector<Numbering> numberings{};
  Features x{};
  Features y{};

  void add(const std::vector<Frame>& frames) {
    const std::size_t sequence = numberings.size();
    if (frames.empty()) throw Error(fmt::format("sequence {} has no snapshots", sequence));
    const Numbering& numbering = numberings.emplace_back(number_nodes(frames, sequence, options));
    std::vector<Snapshot> graphs;
    for (std::size_t step = 0; step < frames.size(); ++step) {
      graphs.push_back(graph_of(frames[step], numbering.node_of_row[step], numbering.nodes,
                                name_of_frame(sequence, step)));
    }
    const Placement placement(ctx, graphs, options.by);
    unions.add(placement, std::move(graphs));
    windows.push_back({static_cast<int>(sequence), 0, static_cast<int>(frames.size())});
    x.push_back(own_rows(frames, &Frame::x, options.inputs, 0));
    y.push_back(own_rows(frames, &Frame::y, options.outputs, std::nanf("")));
  }

  /// Of the sequence added last.
  [[nodiscard]] std::vector<float> own_rows(const std::vector<Frame>& frames,
                                            std::vector<float> Frame::*array, std::int64_t channels,
                                            float absent) const {
    const Placement& placement = unions.placement(numberings.size() - 1);
    const Partition& partition = placement.partition();
    std::vector<float> values(frames.size() * placement.rows() * channels, absent);
    for (std::int64_t step = 0; step < std::ssize(frames); ++step) {
      const std::vector<float>& given = frames[step].*array;
      for (std::int64_t row = 0; row < std::ssize(given) / channels; ++row) {
        const NodeId node{numberings.back().node_of_row[step][row]};
        if (partition.owner(node) != ctx.shard()) continue;
        const std::int64_t at = step * placement.rows() + number(partition.local(node));
        std::copy_n(given.begin() + row * channels, channels, values.begin() + at * channels);
      }
    }
    return values;
  }

  [[nodiscard]] Unions::Rows rows_of(const Features& features, std::int64_t channels) const {
    return {channels, [&, channels](std::int32_t sequence, std::int32_t step, float* out) {
              const std::int64_t size = unions.placement(sequence).rows() * channels;
              std::copy_n(features[sequence].begin() + step * size, size, out);
            }};
  }
};

SequenceLoader::SequenceLoader(Context& ctx, const std::vector<std::vector<Frame>>& sequences,
                               const Options& options)
    : data_(std::make_shared<Data>(Data{ctx, options, Unions(ctx)})) {
  if (options.inputs < 1 || options.outputs < 1) {
    throw Error("SequenceLoader: give inputs and outputs, the channels of x and of y");
  }
  for (const std::vector<Frame>& frames : sequences) data_->add(frames);
}

Batches SequenceLoader::batches(const std::vector<Window>& windows) const {
  return {plan_runs(windows, data_->options.batch_size, data_->options.truncate),
          [data = data_](const BatchPlan& plan) {
            return data->unions.stage(plan, data->rows_of(data->x, data->options.inputs),
                                      data->rows_of(data->y, data->options.outputs));
          },
          true};
}

Batches SequenceLoader::in_order() const { return batches(data_->windows); }

Batches SequenceLoader::shuffled(std::int64_t epoch) const {
  std::vector<Window> windows = data_->windows;
  shuffle_windows(windows, data_->ctx.seed(), epoch);
  return batches(windows);
}

SequenceLoader::Outputs SequenceLoader::predict(const Predictor& model) const {
  Outputs outputs(data_->windows.size());
  for (const Batch& batch : in_order()) {
    const Predictions predictions = model(batch);
    if (std::ssize(predictions) != batch.inputs.size()) {
      throw Error(
          fmt::format("predict: the model must return a tensor for each of {} steps, not {}",
                      batch.inputs.size(), predictions.size()));
    }
    for (std::int64_t step = 0; step < batch.inputs.size(); ++step) {
      const auto gathered = data_->unions.gather(batch, step, predictions[step]);
      const std::int64_t channels = predictions[step].dim(1) * predictions[step].dim(2);
      for (std::size_t position = 0; position < gathered.size(); ++position) {
        const Window& window = batch.plan.windows[position];
        const std::int32_t at = batch.plan.step_of(window, step);
        if (at < 0) continue;
        std::vector<float>& frame = outputs[window.sequence].emplace_back();
        for (const std::int32_t node : data_->numberings[window.sequence].node_of_row[at]) {
          const auto row = gathered[position].begin() + node * channels;
          frame.insert(frame.end(), row, row + channels);
        }
      }
    }
  }
  return outputs;
}

}  // namespace halograph
