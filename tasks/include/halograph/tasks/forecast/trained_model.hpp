#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <halograph/datasets/hdf5_file.hpp>
#include <halograph/datasets/scaler.hpp>
#include <halograph/datasets/split.hpp>
#include <halograph/datasets/timetable.hpp>
#include <halograph/models/models.hpp>
#include <halograph/nn/weights.hpp>

namespace halograph {

/// In units of `Scaler::scale`. NaN stands for a part with no observed target.
struct EpochLoss {
  double training = 0;    ///< The mean of the batches' losses.
  double validation = 0;  ///< The masked MAE.
  double weighted = 0;    ///< The same with `Batch::weights`. It decides which epoch is best.
};

/// The run that a model comes from.
struct RunRecord {
  /// Names and values of all that decides the result: the settings, and checksums of the data.
  std::vector<std::pair<std::string, std::string>> facts{};
  int batch_size = 0;
  std::int64_t updates = 0;
  /// The times of the training and validation parts. Empty unless the data is one dated series.
  Range seen{};
  /// A checksum of the readings in each of their steps, or of their independent sequences.
  std::vector<std::int32_t> fingerprints{};
};

/// All that a forecast needs besides the latest readings. It belongs to no device or grid.
struct TrainedModel {
  ModelSettings settings;
  Scaler scaler;
  /// The training data without its readings. A sequence whose graph changes has no graph here.
  Dataset data;
  std::vector<Weight> weights;
  std::vector<EpochLoss> history;
  int best_epoch = 0;  ///< The one, counted from 1, that the weights are from.
  RunRecord run{};
  Timetable timetable{};  ///< Of the training part.

  /// The names of the features that it forecasts, and of those that are known in advance.
  [[nodiscard]] std::vector<std::string> targets() const {
    return {data.features.begin(),
            data.features.begin() + settings.channels(std::ssize(data.features)).targets};
  }
  [[nodiscard]] std::vector<std::string> known() const {
    return {data.features.end() - settings.known, data.features.end()};
  }
  [[nodiscard]] std::size_t parameter_count() const {
    std::size_t count = 0;
    for (const Weight& weight : weights) count += weight.values.size();
    return count;
  }
};

inline constexpr FileFormat model_format{"halograph model", 2};

/// Writes the HDF5 file of docs/formats.md. A failure leaves an existing file as it was.
void save_model(const TrainedModel& model, const std::filesystem::path& path);
[[nodiscard]] TrainedModel load_model(const std::filesystem::path& path);

}  // namespace halograph
