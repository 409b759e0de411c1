#pragma once

#include "import/graphs.hpp"
#include "import/records.hpp"

/// Node features, covariates and edge features. A column of text becomes categories.
namespace halograph {

void add_node_features(Signals& signals, const Sources& sources, Notes& notes);
void add_covariates(Dataset& dataset, const Sources& sources, Notes& notes);
/// `codes` are, for each key of the schema, those of each entry. A category is a feature of 0 or 1.
void add_edge_features(const Records& records, const std::vector<std::vector<std::int32_t>>& codes,
                       EdgeList& list);

}  // namespace halograph
