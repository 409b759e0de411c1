#pragma once

#include "support/scenarios.hpp"

namespace halograph::test {

/// Makes a cell named `cell`.
using MakeCell = std::function<std::shared_ptr<Cell>(const Placement&, std::int64_t inputs,
                                                     std::int64_t hidden)>;

/// The twelve kinds, under their models' names. They take two hops, and two types of edges.
const std::map<std::string, MakeCell>& every_cell();

/// Every other edge gets type 1.
Snapshot with_two_types(const Snapshot& graph);

/// Seeded, and far from any special start.
Values values_for(const Parameter& parameter);

/// A cell over the graphs, with `values_for` its parameters and a loss at every step: its outputs
/// and every gradient, the inputs' too.
Scenario through_cell(const MakeCell& make, const Layers& layers, std::int64_t inputs = 2);

}  // namespace halograph::test
