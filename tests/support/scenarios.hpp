#pragma once

#include <optional>

#include <halograph/halograph.hpp>

#include "support/devices.hpp"
#include "support/samples.hpp"

/// Programs whose outcome must not depend on the devices or the grid.
namespace halograph::test {

struct Layers {
  std::vector<Snapshot> graphs;  ///< One for each step.
  PartitionBy by = PartitionBy::nodes;
  /// A node's shard, given the number of shards. METIS decides if there is no such function.
  std::function<int(int node, int shards)> owner{};
  std::int64_t batch = 3;
  std::int64_t hidden = 8;
};

Placement place(Context& ctx, const Layers& layers);

/// Every layer, one on another, with a masked loss: the output, the loss and every gradient.
Scenario through_every_layer(const Layers& layers);

/// One GRU whose inputs take no gradient. It runs over the graphs twice,
/// from zeros and from a given state, with a loss at every step: its states and every gradient.
Scenario through_one_cell(const Layers& layers, Filter filter, std::int64_t inputs = 2);

/// A cell and a head over ragged batches: each batch's loss and gradients, and every output.
Scenario over_sequences(const std::vector<std::vector<Frame>>& sequences,
                        const SequenceLoader::Options& options, double dropout_rate = 0,
                        std::int64_t hidden = 8);

/// All shards' rows of a parameter's values or gradient, in the graph's own order. Collective.
Values whole_values(const Parameter& parameter, const Tensor& own);
void assign_whole(const Parameter& parameter, const Values& values);

/// Adds each parameter's gradient, under its name and `suffix`.
void add_gradients(Outcome& outcome, const Module& module, const std::string& suffix = "");

}  // namespace halograph::test
