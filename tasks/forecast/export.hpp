#pragma once

#include <halograph/datasets/csv_writer.hpp>
#include <halograph/tasks/forecast/predict.hpp>
#include <halograph/train/batch.hpp>

namespace halograph {

/// Sends the predictions of one evaluation, or of several in a row, where an `Export` says.
class Exporting {
 public:
  /// Calls `work`. The table appears only if that returns.
  static void run(const Export& to, const std::function<void(Exporting&)>& work);

  /// For the predictions of that model on that data, which must outlive it. Empty if none is
  /// wanted.
  [[nodiscard]] TakePrediction taker(const TrainedModel& model, const Dataset& dataset);
  /// The same, but it throws once it is to stop.
  [[nodiscard]] Predictor stoppable(Predictor predictor) const;

 private:
  Exporting(const Export& to, WriteRow write) : to_(to), write_(std::move(write)) {}

  const Export& to_;
  WriteRow write_;  ///< Empty without a table, and in all processes but the main one.
  bool has_header_ = false;
};

/// `evaluate`, as one of those.
[[nodiscard]] Evaluation evaluate(const TrainedModel& model, const Dataset& dataset,
                                  const JobOptions& options, Detail detail, Exporting& exporting);

}  // namespace halograph
