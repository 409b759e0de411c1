#pragma once

#include <halograph/datasets/checksum.hpp>
#include <halograph/datasets/dataset.hpp>
#include <halograph/graph/own_graph.hpp>

/// A file with a partition of one series also has each shard's own graphs. These use those, and
/// leave the whole ones in the file.
namespace halograph {

/// Of the first snapshot. Null unless the sequence has such a file's graphs and partition, and
/// those graphs are not in memory.
[[nodiscard]] const SplitFacts* stored_split(const Sequence& sequence);

/// While a result is held, the same snapshot gives the same pointer, and so do the repeats that
/// follow it.
using OwnGraphReader = std::function<std::shared_ptr<const OwnGraph>(std::size_t snapshot)>;
/// Empty without a `stored_split`. It goes on working if the whole graphs are later read in.
[[nodiscard]] OwnGraphReader own_graph_reader(const Sequence& sequence, int shard);

/// Whether it is one graph that is large or split, which is only read if all of it is needed.
[[nodiscard]] bool stays_in_file(const Snapshots& graphs);

/// Of all snapshots, and of the names of the edges' types and features.
[[nodiscard]] Checksum checksum_of_graphs(const Dataset& dataset);

}  // namespace halograph
