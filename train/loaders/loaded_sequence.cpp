#include "loaders/loaded_sequence.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include <halograph/graph/host_threads.hpp>
#include <halograph/graph/snapshot_builder.hpp>

namespace halograph {
namespace {

using Options = SequenceLoader::Options;

std::int64_t work_of(const std::vector<FrameView>& frames) {
  std::int64_t work = 0;
  for (const FrameView& frame : frames)
    work += 64 + std::ssize(frame.x) + std::ssize(frame.edge_index);
  return work;
}

void check_values(const FrameView& frame, const Options& options, bool last,
                  const std::string& name) {
  if (!std::ranges::all_of(frame.x, [](float x) { return std::isfinite(x); }))
    throw Error(name + ": x holds NaN or infinity. Fill it in, and flag it in another channel");
  if (options.edge_inputs == 0 && !frame.edge_features.empty())
    throw Error(name + " has edge_features: give the loader edge_inputs, their channels");
  if (frame.y.empty()) return;
  if (options.targets == TargetsOf::sequences && !last)
    throw Error(name + " has a y, but a whole sequence's target belongs in its last snapshot");
  std::pair<std::int64_t, const char*> rows = {1, "graph"};
  if (options.targets == TargetsOf::nodes) rows = {std::ssize(frame.x) / options.inputs, "nodes"};
  if (options.targets == TargetsOf::edges) rows = {std::ssize(frame.edge_index) / 2, "edges"};
  if (std::ssize(frame.y) != rows.first * options.outputs) {
    throw Error(fmt::format("{}: y has {} values, but {} {} with {} outputs need {}", name,
                            frame.y.size(), rows.first, rows.second, options.outputs,
                            rows.first * options.outputs));
  }
  if (std::ranges::any_of(frame.y, [](float y) { return std::isinf(y); }))
    throw Error(name + ": y holds infinity. Use NaN for a target that is missing");
}

template <class T>
bool same(std::span<const T> a, std::span<const T> b) {
  return a.size() == b.size() && (a.data() == b.data() || std::ranges::equal(a, b));
}

Frame copy_without_ids(const FrameView& frame) {
  const auto copy = [](auto values) { return std::vector(values.begin(), values.end()); };
  return {.x = copy(frame.x),
          .edge_index = copy(frame.edge_index),
          .edge_weight = copy(frame.edge_weight),
          .y = copy(frame.y),
          .edge_features = copy(frame.edge_features)};
}

}  // namespace

/// A sequence on its way in.
struct LoadedSequence::Draft {
  std::int64_t index = 0;
  SequenceSource::Frames frames{};
  std::optional<Numbering> numbering{};
  std::vector<Snapshot> graphs{};
  std::optional<Placement> placement{};
  std::int32_t first = 0;   ///< The step of the first of `frames`.
  std::int32_t length = 0;  ///< That of the whole sequence.
  std::vector<NodeId> held{};

  void number_nodes(const Loader& loader) {
    if (frames.views().empty()) throw Error(fmt::format("sequence {} has no snapshots", index));
    numbering.emplace(frames.views(), index, loader.options);
    length = static_cast<std::int32_t>(frames.views().size());
  }

  void make_graphs(const Loader& loader) {
    const std::vector<FrameView>& all = frames.views();
    const Numbering& numbers = numbering.value();
    std::vector<std::optional<Snapshot>> made(all.size());
    for_each_task(std::ssize(all), work_of(all), [&](std::int64_t step) {
      const std::string name = name_of_frame(index, first + step);
      check_values(all[step], loader.options, first + step + 1 == length, name);
      if (step == 0 || !repeats(numbers, step)) made[step] = graph_of(loader, numbers, step, name);
    });
    graphs.reserve(all.size());
    for (std::optional<Snapshot>& graph : made)
      graphs.push_back(graph ? std::move(*graph) : graphs.back());
  }

  /// An uneven sequence keeps them for its stretches, whose graphs are the ones that run.
  [[nodiscard]] std::vector<std::vector<NodeId>> take_vacated() {
    Numbering& numbers = numbering.value();
    if (!numbers.held.empty()) return {};
    return std::move(numbers.vacated);
  }

 private:
  [[nodiscard]] bool repeats(const Numbering& numbers, std::size_t step) const {
    const FrameView& now = frames.views()[step];
    const FrameView& before = frames.views()[step - 1];
    return now.x.size() == before.x.size() && same(now.edge_index, before.edge_index) &&
           same(now.edge_weight, before.edge_weight) &&
           same(now.edge_features, before.edge_features) &&
           same(numbers.of_frame(step), numbers.of_frame(step - 1));
  }

  [[nodiscard]] Snapshot graph_of(const Loader& loader, const Numbering& numbers, std::size_t step,
                                  const std::string& name) const {
    const FrameView& frame = frames.views()[step];
    const std::int64_t rows = std::ssize(frame.x) / loader.options.inputs;
    const bool scores_edges = loader.options.targets == TargetsOf::edges;
    SnapshotBuilder builder{.nodes = numbers.nodes,
                            .name = name,
                            .channels = loader.options.edge_inputs,
                            .features = frame.edge_features,
                            .keep_repeats = scores_edges,
                            .keep_order = scores_edges,
                            .arena = loader.arena.get()};
    const std::span<const NodeId> named = numbers.of_frame(step);
    if (named.empty() && rows == numbers.nodes)
      return builder.build(frame.edge_index, frame.edge_weight);
    const HostArray<NodeId> present(rows);
    for (std::int32_t row = 0; row < rows; ++row)
      present[row] = named.empty() ? NodeId{row} : named[row];
    std::ranges::sort(present);
    builder.present = present;
    return builder.build(frame.edge_index, frame.edge_weight,
                         named.empty() ? std::span<const NodeId>(present) : named);
  }
};

std::vector<std::shared_ptr<const LoadedSequence>> LoadedSequence::load(
    const Loader& loader, const SequenceSource& source, std::span<const std::int32_t> indices) {
  const std::int64_t count = std::ssize(indices);
  std::vector<Draft> drafts(count);
  const std::int64_t unknown_work = source.concurrent ? std::numeric_limits<int>::max() : 0;
  for_each_task(count, unknown_work, [&](std::int64_t i) {
    drafts[i].index = indices[i];
    drafts[i].frames = source.frames(indices[i]);
  });
  // With few sequences, the threads share each one's frames instead.
  std::int64_t work = 0;
  for (const Draft& draft : drafts) work += work_of(draft.frames.views());
  if (2 * count <= host_threads()) work = 0;
  for_each_task(count, work, [&](std::int64_t i) {
    drafts[i].number_nodes(loader);
    drafts[i].make_graphs(loader);
  });

  for (Draft& draft : drafts) {
    if (source.keep && Partition::repays_balancing(draft.graphs, loader.ctx.grid().shards))
      draft.placement.emplace(loader.ctx, draft.graphs, loader.options.by);
  }
  std::vector<std::shared_ptr<const LoadedSequence>> loaded(count);
  for_each_task(count, work, [&](std::int64_t i) {
    loaded[i] = std::make_shared<LoadedSequence>(loader, drafts[i]);
    drafts[i] = {};
  });
  return loaded;
}

LoadedSequence::LoadedSequence(const Loader& loader, Draft& draft)
    : inputs_(loader.options.inputs),
      outputs_(loader.options.outputs),
      targets_(loader.options.targets),
      shard_(loader.ctx.shard()),
      kept_(loader.store != nullptr),
      first_(draft.first),
      length_(draft.length),
      held_(std::move(draft.held)),
      graphs_{draft.placement
                  ? *draft.placement
                  : Placement(loader.ctx, Partition::quick(draft.graphs, loader.ctx.grid().shards,
                                                           loader.options.by)),
              std::move(draft.graphs),
              {.store = loader.store, .first_step = first_, .vacated = draft.take_vacated()}},
      numbering_(std::move(draft.numbering.value())) {
  if (uneven()) {
    std::ranges::transform(draft.frames.views(), std::back_inserter(frames_), copy_without_ids);
  } else {
    copy_arrays(draft.frames.views(), loader.arena.get());
  }
}

void LoadedSequence::count_rows(std::int32_t offset, int truncate,
                                std::vector<std::int64_t>& rows) const {
  const Partition& partition = graphs_.placement().partition();
  if (uneven()) {
    for (const NodeId node : numbering_.held[offset / truncate]) ++rows[partition.owner(node)];
    return;
  }
  for (int shard = 0; shard < partition.shards(); ++shard)
    rows[shard] += std::ssize(partition.owned(shard));
}

std::shared_ptr<const LoadedSequence> LoadedSequence::stretch(const Loader& loader,
                                                              std::int32_t offset,
                                                              std::span<const int> spare) const {
  const int truncate = loader.options.truncate;
  const Range steps{offset, offset + std::min(truncate, length_ - offset)};
  Draft draft{.frames = std::vector(frames_.begin() + steps.begin, frames_.begin() + steps.end),
              .numbering = numbering_.cut_to(offset / truncate, steps),
              .first = offset,
              .length = length_,
              .held = numbering_.held[offset / truncate]};
  const Partition& whole = graphs_.placement().partition();
  std::vector<std::int32_t> owners;
  owners.reserve(draft.held.size() + spare.size());
  for (const NodeId node : draft.held) owners.push_back(whole.owner(node));
  owners.insert(owners.end(), spare.begin(), spare.end());
  draft.numbering.value().nodes = static_cast<std::int32_t>(owners.size());
  const Loader unkept{loader.ctx, loader.options};
  draft.make_graphs(unkept);
  draft.placement.emplace(loader.ctx,
                          Partition(draft.graphs, whole.shards(), std::move(owners), whole.by()));
  return std::make_shared<LoadedSequence>(unkept, draft);
}

std::vector<std::int32_t> LoadedSequence::rows_in(const LoadedSequence& before) const {
  std::vector<std::int32_t> rows(graphs_.placement().rows(), -1);
  if (this == &before) std::iota(rows.begin(), rows.end(), 0);
  const Partition& now = graphs_.placement().partition();
  const Partition& then = before.graphs_.placement().partition();
  for (std::int32_t node = 0; node < std::ssize(held_); ++node) {
    if (now.owner(NodeId{node}) != shard_) continue;
    if (const std::int32_t old = place_among(before.held_, held_[node]); old >= 0)
      rows[number(now.local(NodeId{node}))] = number(then.local(NodeId{old}));
  }
  return rows;
}

template <class Visit>
void LoadedSequence::each_node(std::int32_t step, const Visit& visit) const {
  const Partition& partition = graphs_.placement().partition();
  const std::span<const NodeId> named = numbering_.of_frame(step - first_);
  for (std::int32_t row = 0; row < at(step).rows; ++row) {
    const NodeId node = named.empty() ? NodeId{row} : named[row];
    if (partition.owner(node) == shard_) visit(row, number(partition.local(node)));
  }
}

template <class Visit>
void LoadedSequence::each_target_row(std::int32_t step, const Visit& visit) const {
  if (targets_ == TargetsOf::nodes) return each_node(step, visit);
  if (targets_ != TargetsOf::edges) return shard_ == 0 ? visit(0, 0) : void();
  const Snapshot& graph = graphs_.snapshot(step);
  const Partition& partition = graphs_.placement().partition();
  for (std::int64_t edge = 0, own = 0; edge < std::ssize(graph.edges()); ++edge) {
    if (partition.owner(graph.edges()[edge]) == shard_) visit(graph.given_position(edge), own++);
  }
}

void LoadedSequence::copy_arrays(const std::vector<FrameView>& frames, HostArena* arena) {
  const bool alone = graphs_.placement().partition().shards() == 1;
  std::int64_t floats = 0;
  steps_.resize(frames.size());
  for (std::int32_t i = 0; i < std::ssize(frames); ++i) {
    const std::int32_t step = first_ + i;
    Step& own = steps_[i];
    own.rows = static_cast<std::int32_t>(std::ssize(frames[i].x) / inputs_);
    std::int32_t nodes = alone ? own.rows : 0;
    if (!alone) each_node(step, [&](auto... /*rows*/) { ++nodes; });
    std::int32_t scored = nodes;
    own.own_targets = static_cast<std::int32_t>(graphs_.placement().rows());
    if (targets_ != TargetsOf::nodes) {
      scored = 0;
      each_target_row(step, [&](auto... /*rows*/) { ++scored; });
      own.own_targets = scored;
    }
    floats += nodes * inputs_ + (frames[i].y.empty() ? 0 : scored * outputs_);
  }
  arrays_ = take_bytes(arena, floats * sizeof(float));
  auto* next = reinterpret_cast<float*>(arrays_.get());
  const auto copier = [&next](std::span<const float> given, std::int64_t channels) {
    return [&next, given, channels](std::int64_t row, std::int64_t /*own_row*/) {
      next = std::copy_n(&given[row * channels], channels, next);
    };
  };
  for (std::int32_t i = 0; i < std::ssize(frames); ++i) {
    const std::int32_t step = first_ + i;
    steps_[i].x = next;
    if (alone) {
      next = std::ranges::copy(frames[i].x, next).out;
    } else {
      each_node(step, copier(frames[i].x, inputs_));
    }
    if (frames[i].y.empty()) continue;
    steps_[i].y = next;
    each_target_row(step, copier(frames[i].y, outputs_));
  }
}

Piece LoadedSequence::inputs(std::int32_t step) const {
  return {graphs_.placement().rows() * inputs_, false, kept_ ? &at(step).x_on_device : nullptr};
}

Piece LoadedSequence::targets(std::int32_t step) const {
  return {own_targets(step) * outputs_, at(step).y == nullptr,
          kept_ ? &at(step).y_on_device : nullptr};
}

void LoadedSequence::write_inputs(std::int32_t step, float* out) const {
  if (!graphs_.snapshot(step).all_present()) std::fill_n(out, inputs(step).size, 0);
  const float* next = at(step).x;
  each_node(step, [&](std::int64_t /*row*/, std::int64_t own) {
    for (std::int64_t k = 0; k < inputs_; ++k) out[own * inputs_ + k] = *next++;
  });
}

void LoadedSequence::write_targets(std::int32_t step, float* out) const {
  if (!graphs_.snapshot(step).all_present()) std::fill_n(out, targets(step).size, std::nanf(""));
  const float* next = at(step).y;
  each_target_row(step, [&](std::int64_t /*row*/, std::int64_t own) {
    for (std::int64_t k = 0; k < outputs_; ++k) out[own * outputs_ + k] = *next++;
  });
}

std::int64_t LoadedSequence::given_targets(std::int32_t step) const {
  if (targets_ == TargetsOf::nodes) return at(step).rows;
  return targets_ == TargetsOf::edges ? std::ssize(graphs_.snapshot(step).edges()) : 1;
}

void LoadedSequence::each_target(
    std::int32_t step, const std::function<void(std::int64_t, std::int64_t)>& visit) const {
  each_target_row(step, visit);
}

}  // namespace halograph
