#pragma once

#include <filesystem>
#include <string>

#include <halograph/tasks/forecast/metrics.hpp>
#include <halograph/tasks/forecast/trained_model.hpp>

namespace HALOGRAPH_PUBLIC halograph {

struct Report {
  const TrainedModel& model;
  const Dataset& dataset;
  const Evaluation& evaluation;  ///< Of that model on that dataset, with `Detail::by_node`.
  std::string title{};
};

/// Writes, atomically, one HTML page that has no script and loads nothing else.
void write_report(const Report& report, const std::filesystem::path& path);

}  // namespace halograph
