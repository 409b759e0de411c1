#pragma once

#include <halograph/nn/weights.hpp>

/// Weights of which a rank holds only its shard's rows, where they have one for each node or edge.
namespace halograph {

struct StoredValues {
  /// That many rows of the first axis. Any thread may call it.
  std::function<std::vector<float>(std::int64_t first, std::int64_t count)> read;
};

/// Visits a weight's values in order, held or stored, some whole rows at a time.
void each_block(const Weight& weight, const std::function<void(std::span<const float>)>& visit);
/// Reads those that are stored.
void read_whole(std::vector<Weight>& weights);

[[nodiscard]] std::vector<Weight> read_own_weights(const std::vector<Parameter>& parameters);
/// `own` is from `read_own_weights` of the same parameters, here and below.
void write_own_weights(const std::vector<Parameter>& parameters, const std::vector<Weight>& own);
/// With all shards' rows, or unless they are `wanted` on this rank, with none. Collective.
[[nodiscard]] std::vector<Weight> gather_weights(const std::vector<Parameter>& parameters,
                                                 std::vector<Weight> own, bool wanted);

}  // namespace halograph
