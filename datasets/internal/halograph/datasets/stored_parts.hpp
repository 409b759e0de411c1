#pragma once

#include <halograph/datasets/dataset.hpp>
#include <halograph/datasets/hdf5_file.hpp>

/// What dataset files and model files both hold.
namespace halograph {

/// The features, the edges' types and features, the cadence and the table's layout.
void write_description(Hdf5File& file, const Dataset& dataset);
/// A dataset with no sequences yet.
[[nodiscard]] Dataset read_description(const Hdf5File& file);

/// Their names, nodes, locations and graphs. What several have alike is stored once.
void write_sequences(Hdf5File& file, const std::vector<Sequence>& sequences);
/// At least one. Their snapshots may still be in the file.
[[nodiscard]] std::vector<Sequence> read_sequences(const Hdf5File& file);

/// Node features and covariates. The sequences must have been read.
void write_attributes(Hdf5File& file, const Dataset& dataset);
void read_attributes(const Hdf5File& file, Dataset& dataset);

/// An array of `[rows, width]`, of which it holds only a block. `fill` sets a row.
void write_rows(Hdf5File& file, const std::string& name, std::int64_t rows, std::int64_t width,
                const std::function<void(std::int64_t, std::span<double>)>& fill);
/// Reads rows of such an array, from any thread. Refuses the file unless it has that shape.
[[nodiscard]] std::function<std::vector<double>(Range)> open_rows(const Hdf5File& file,
                                                                  const std::string& name,
                                                                  std::int64_t rows,
                                                                  std::int64_t width);

/// Snapshots that belong to no sequence.
void write_graphs(Hdf5File& file, const std::string& group, const std::vector<Snapshot>& graphs);
[[nodiscard]] std::vector<Snapshot> read_graphs(const Hdf5File& file, const std::string& group,
                                                std::int64_t nodes);

}  // namespace halograph
