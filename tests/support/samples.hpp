#pragma once

#include <tuple>
#include <vector>

#include <halograph/train/sequence_loader.hpp>

#include "support/compare.hpp"

/// Seeded inputs.
namespace halograph::test {

/// In [-1, 1), and exact as floats.
Values random_values(std::int64_t count, std::uint64_t seed);
std::vector<float> random_floats(std::int64_t count, std::uint64_t seed);

/// Directed and weighted. It may have loops, sources, sinks and isolated nodes.
Snapshot random_graph(int nodes, int edges, std::uint64_t seed);
Snapshot graph_of(int nodes, const std::vector<std::tuple<int, int, double>>& edges);

inline constexpr SequenceLoader::Options frame_channels{.inputs = 2, .outputs = 3};

/// Some of its targets are missing.
Frame random_frame(int nodes, int edges, std::uint64_t seed);
/// Of different lengths, with nodes that come and go and new edges at every step.
std::vector<std::vector<Frame>> random_sequences(int count, std::uint64_t seed);

}  // namespace halograph::test
