#pragma once

#include <halograph/tasks/forecast/report.hpp>

namespace halograph::report {

/// Forecasts beside readings, for typical and worst nodes.
std::string trace_section(const Report& report, std::size_t feature);
/// The error of each node: on a map or in a histogram, and the worst in a table.
std::string node_section(const Report& report, std::size_t feature);

/// Such as "15min", or "3 steps".
std::string span_of(const Cadence& cadence, std::int64_t steps);

}  // namespace halograph::report
