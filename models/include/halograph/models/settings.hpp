#pragma once

#include <optional>
#include <string>
#include <vector>

#include <halograph/datasets/split.hpp>
#include <halograph/datasets/usual_range.hpp>
#include <halograph/models/channels.hpp>
#include <halograph/train/options.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// Which model to make. `hidden`, `hops`, `layers` and `options` hold the options that its
/// `ModelSpec` lists. The other settings mean the same for every model.
struct ModelSettings {
  /// Stands for the model's default. After `train`, it means that the model has no such option.
  static constexpr int unset = -1;

  std::string name = "default";
  int hidden = unset;  ///< Channels of a node's state.
  int hops = unset;    ///< How far a step reaches along the edges.
  /// For `train`, a 0 means 12, or less where the data is too short for that.
  WindowSize size{0, 0};
  bool carry_state = false;
  int layers = unset;               ///< Cells, one on another.
  std::vector<double> quantiles{};  ///< Ascending levels to forecast as well.
  /// The forecast combines this many networks. For `train`, 0 means as suits the model.
  int members = 0;
  OptionValues options{};  ///< The model's other options, such as `{{"dropout", 0.2}}`.

  // `train` sets these four from the data.

  int targets = 0;  ///< As in `Windows::Options`.
  int known = 0;
  int edge_types = 1;
  bool own_units = true;  ///< As in `Channels`.

  /// What all forecasts lie within. If not given, that is found for each node from its readings.
  std::optional<Extent> bounds{};
  /// As in `Windows::Options`. `train` sets it for sparse readings in which few nodes are active at
  /// once, unless the model carries state or has parameters for each node.
  std::optional<double> idle{};
  LossKind loss = LossKind::mae;
  /// The steps after which the data repeats itself, such as `{24, 168}`. The baselines use them,
  /// and so does a model that looks ahead. With none, the baselines go by the dates.
  std::vector<int> season{};
  ExtraInputs extra{};  ///< `train` sets it from the data and the seasons.
  /// `train` sets it from the kind of device, so that a model can suit its size and its epochs to
  /// that. A resumed run keeps the one that it began with.
  bool sized_for_cpu = false;

  [[nodiscard]] Channels channels(std::int64_t features) const {
    return channels_of(features, targets, known, size.horizon, own_units, extra);
  }

  /// The options that are set, `hidden`, `hops` and `layers` among them.
  [[nodiscard]] OptionValues all_options() const;
  void set(const std::string& option, OptionValue value);
  /// `T` is `int`, `double` or `std::string`. Throws unless the option is set, and has that type.
  template <class T>
  [[nodiscard]] T get(const std::string& option) const {
    return std::get<T>(value_like(option, T()));
  }

 private:
  [[nodiscard]] OptionValue value_like(const std::string& option, const OptionValue& type) const;
};

}  // namespace halograph
