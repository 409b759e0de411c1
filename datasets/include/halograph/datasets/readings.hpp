#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <variant>
#include <vector>

#include <halograph/graph/ids.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// Numbers that are stored as floats, or as doubles where floats would lose digits that matter.
using Reals = std::variant<std::vector<float>, std::vector<double>>;

/// The same numbers as `T`, with no copy if they are stored so.
template <class T>
[[nodiscard]] std::vector<T> reals_as(Reals reals) {
  if (auto* same = std::get_if<std::vector<T>>(&reals)) return std::move(*same);
  return std::visit([](const auto& other) { return std::vector<T>(other.begin(), other.end()); },
                    reals);
}

/// Whether floats would spoil these `[steps, series]`: they would round away a thousandth of a
/// series' usual change from step to step, or the units digit of a large number.
[[nodiscard]] bool needs_doubles(std::span<const double> values, std::int64_t series);

/// Readings of shape `[steps, nodes, features]`, with NaN where one is missing. They may be in
/// memory or still in a file, so that a rank can read its own nodes alone. Copies share them.
class Readings {
 public:
  /// Gives `[steps, nodes, features]` for some nodes, always in the same type.
  using Reader = std::function<Reals(std::span<const NodeId>)>;

  Readings() : Readings(0, 0, 0, std::vector<double>()) {}
  /// Stores them as floats, unless they need doubles.
  Readings(std::int64_t steps, std::int64_t nodes, std::int64_t features,
           std::vector<double> values);
  /// Stores them in the type that they have.
  template <class Values>
  requires std::same_as<Values, std::vector<float>> || std::same_as<Values, Reals> Readings(
      std::int64_t steps, std::int64_t nodes, std::int64_t features, Values values)
      : steps_(steps), nodes_(nodes), features_(features) {
    hold(std::move(values));
  }
  Readings(std::int64_t steps, std::int64_t nodes, std::int64_t features, Reader reader)
      : steps_(steps), nodes_(nodes), features_(features), reader_(std::move(reader)) {}

  [[nodiscard]] std::int64_t steps() const { return steps_; }
  [[nodiscard]] std::int64_t nodes() const { return nodes_; }
  [[nodiscard]] std::int64_t features() const { return features_; }

  /// `[steps, nodes.size(), features]`, as they are stored. Any thread may call it.
  [[nodiscard]] Reals read_stored(std::span<const NodeId> nodes) const;
  /// The same as floats or as doubles. Ask for doubles to be sure of all digits.
  template <class T = float>
  [[nodiscard]] std::vector<T> read(std::span<const NodeId> nodes) const {
    return reals_as<T>(read_stored(nodes));
  }
  template <class T = float>
  [[nodiscard]] std::vector<T> read_all() const {
    return reals_as<T>(in_memory_ ? *in_memory_ : read_stored(nodes_from(0, nodes_)));
  }
  /// All of them as they are stored, with no copy if they are in memory.
  [[nodiscard]] std::shared_ptr<const Reals> share_all() const;
  /// Calls `visit(first node, [steps, some nodes, features])` for one run of nodes after another,
  /// until it returns false. Each run is of a size that is cheap to hold.
  void each_run(const std::function<bool(std::int64_t, const Reals&)>& visit) const;

 private:
  [[nodiscard]] static std::vector<NodeId> nodes_from(std::int64_t first, std::int64_t count);
  void hold(Reals values);

  std::int64_t steps_;
  std::int64_t nodes_;
  std::int64_t features_;
  Reader reader_;
  std::shared_ptr<const Reals> in_memory_;
};

}  // namespace halograph
