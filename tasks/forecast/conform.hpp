#pragma once

#include <halograph/datasets/fresh_table.hpp>
#include <halograph/tasks/forecast/predict.hpp>

namespace halograph {

/// `dataset` with its features and edge types in the model's order, and the model's split. Throws,
/// naming the difference, unless the model can read it.
[[nodiscard]] Dataset conform(const TrainedModel& model, Dataset dataset);
/// The same for a model of any task that was trained on `trained`.
[[nodiscard]] Dataset conform(const Dataset& trained, Dataset dataset, bool knows_nodes = false);

/// `load_data_for` a model of any task. `read` are the covariates that the model reads.
[[nodiscard]] Dataset load_data_like(const Dataset& trained, const std::filesystem::path& path,
                                     Notes& notes, const TableLayout& spelling,
                                     const std::filesystem::path& covariates = {},
                                     const std::vector<Encoding>& read = {},
                                     Digits digits = Digits::needed);

/// Names the nodes that are new to the model, and those that are gone.
void tell_of_nodes(const TrainedModel& model, const Dataset& dataset, const JobOptions& options);
void tell_of_nodes(const Dataset& trained, const Dataset& dataset, const JobOptions& options,
                   bool knows_nodes = false);

/// `[ids, node features]`: those that the nodes have in `trained`, and NaN for any other.
[[nodiscard]] std::vector<double> node_features_of(const Sequence& trained,
                                                   const std::vector<std::string>& ids);

/// The model's weights, with a row for each of `ids` in those that it has for each node. A new node
/// gets the mean of its known neighbours' rows, by their edges' weights, or else that of all rows.
[[nodiscard]] std::vector<Weight> weights_for(const TrainedModel& model,
                                              const std::vector<std::string>& ids,
                                              const Snapshot& graph);
/// The same for a dataset's nodes, on its first graph.
[[nodiscard]] std::vector<Weight> weights_for(const TrainedModel& model, const Dataset& dataset);

}  // namespace halograph
