#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <halograph/datasets/profile.hpp>

namespace HALOGRAPH_PUBLIC halograph {

struct Dataset;
struct Rules;
struct StoredProfiles;

/// Count, mean and spread of one feature's observed readings. Parts of the data add up.
struct Moments {
  std::int64_t count = 0;
  double mean = 0;
  double squares = 0;  ///< The sum of squared distances from the mean.

  void merge(const Moments& other);
};

/// Adds `[..., features]` readings to one Moments for each feature, skipping NaN.
void add_readings(std::vector<Moments>& features, std::span<const float> readings);
void add_readings(std::vector<Moments>& features, std::span<const double> readings);

/// The units in which a model sees the data.
///
/// One that `Windows` fits has profiles, and puts each node in units of its own in each window.
/// One without them is *fixed*: it standardises all nodes alike, as (x - mean) / scale.
struct Scaler {
  std::vector<double> mean;
  /// Of each feature: if fixed, its standard deviation, and otherwise a typical node's unit.
  std::vector<double> scale;
  std::vector<Profile> features{};  ///< Each over all nodes. They serve a node that has none.
  std::vector<std::string> node_ids{};
  std::vector<Profile> nodes{};  ///< `[node_ids, features]`
  /// For the library's own use: set instead of those two, while the profiles stay in a file.
  std::shared_ptr<const StoredProfiles> stored{};
  /// What the baselines have learned of the training part, for a model that blends them in.
  std::shared_ptr<const Rules> rules{};

  /// A fixed one. A constant feature gets a scale of 1.
  [[nodiscard]] static Scaler from(const std::vector<Moments>& moments);
  /// The same, from a dataset's training part.
  [[nodiscard]] static Scaler standard(const Dataset& dataset);

  [[nodiscard]] bool fixed() const { return features.empty(); }
  /// These two throw unless it is fixed. `Windows::in_data_units` serves any.
  [[nodiscard]] float apply(float value, std::size_t feature) const;
  [[nodiscard]] double undo(float value, std::size_t feature) const;
};

}  // namespace halograph
