#pragma once

#include <halograph/nn/graph_gru.hpp>
#include <halograph/nn/linear.hpp>
#include <halograph/tasks/links/links.hpp>
#include <halograph/train/sequence_loader.hpp>

namespace halograph {

/// A cell runs over the latest snapshots. A small MLP reads both ends' states and the pair's own
/// channels.
class LinkNetwork : public Module {
 public:
  LinkNetwork(Context& ctx, const LinkSettings& settings);

  /// The logits of the last step's pairs, less the logarithms of their chances.
  [[nodiscard]] Tensor operator()(const Batch& batch) const;

 private:
  DcrnnCell cell_;
  Linear node_;
  Linear first_;
  Linear second_;
  Linear head_;
};

/// With a step for each graph, which a graph without readings may lack.
[[nodiscard]] Dataset with_steps(Dataset dataset);

/// For `count` results of `LinkHistory::frames`, which `frames` makes when they are needed.
[[nodiscard]] SequenceLoader link_loader(
    Context& ctx, const LinkSettings& settings, const JobOptions& job, std::int64_t count,
    std::function<SequenceSource::Frames(std::int64_t)> frames);

}  // namespace halograph
