#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <variant>
#include <vector>

#include <halograph/datasets/range.hpp>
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

/// For each of a run of steps, some nodes and their readings.
struct ListedReadings {
  /// Step i of the run has the entries from `offsets[i]` to `offsets[i + 1]`. The first is 0.
  std::vector<std::int64_t> offsets{0};
  std::vector<NodeId> nodes{};  ///< For each entry. They ascend within a step.
  Reals values{};               ///< `[entries, features]`

  [[nodiscard]] std::int64_t steps() const { return std::ssize(offsets) - 1; }
  [[nodiscard]] std::span<const NodeId> nodes_at(std::int64_t step) const {
    return std::span(nodes).subspan(offsets[step], offsets[step + 1] - offsets[step]);
  }
  /// Throws unless the parts fit each other, and readings of that many nodes and features.
  void validate(std::int64_t node_count, std::int64_t features) const;
};

/// Readings of shape `[steps, nodes, features]`, with NaN where one is missing. They may be in
/// memory or still in a file, and a read costs what it asks for. Copies share them, and any thread
/// may read.
///
/// *Sparse* readings list some nodes for each step, and have one value in all other cells. They
/// take the room of their lists, and can be read like any others.
class Readings {
 public:
  /// Gives `[steps.size(), nodes.size(), features]`, always in the same type.
  using BoxReader = std::function<Reals(std::span<const NodeId> nodes, Range steps)>;
  /// The same for a source that can only give all steps.
  using Reader = std::function<Reals(std::span<const NodeId> nodes)>;
  /// Gives the lists of some steps, with values that are always in the same type.
  using Lister = std::function<ListedReadings(Range steps)>;

  Readings() = default;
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
  Readings(std::int64_t steps, std::int64_t nodes, std::int64_t features, BoxReader reader)
      : steps_(steps), nodes_(nodes), features_(features), reader_(std::move(reader)) {}
  Readings(std::int64_t steps, std::int64_t nodes, std::int64_t features, Reader reader);

  /// Sparse ones. `unlisted` is NaN if the other cells are missing, or 0, as for counts of events.
  [[nodiscard]] static Readings from_lists(std::int64_t nodes, std::int64_t features,
                                           ListedReadings lists, double unlisted);
  /// The same, fetched when they are read. `offsets` are those of all steps' lists.
  [[nodiscard]] static Readings from_lists(std::int64_t nodes, std::int64_t features,
                                           std::vector<std::int64_t> offsets, Lister lister,
                                           double unlisted);

  [[nodiscard]] std::int64_t steps() const { return steps_; }
  [[nodiscard]] std::int64_t nodes() const { return nodes_; }
  [[nodiscard]] std::int64_t features() const { return features_; }
  [[nodiscard]] bool holds_doubles() const;

  /// `[steps.size(), nodes.size(), features]`, as they are stored. Nodes may come in any order.
  [[nodiscard]] Reals read_stored(std::span<const NodeId> nodes, Range steps) const;
  [[nodiscard]] Reals read_stored(std::span<const NodeId> nodes) const {
    return read_stored(nodes, {0, steps_});
  }
  /// Of all nodes.
  [[nodiscard]] Reals read_steps(Range steps) const;

  /// The same as floats or as doubles. Ask for doubles to be sure of all digits.
  template <class T = float>
  [[nodiscard]] std::vector<T> read(std::span<const NodeId> nodes, Range steps) const {
    return reals_as<T>(read_stored(nodes, steps));
  }
  template <class T = float>
  [[nodiscard]] std::vector<T> read(std::span<const NodeId> nodes) const {
    return reals_as<T>(read_stored(nodes));
  }
  template <class T = float>
  [[nodiscard]] std::vector<T> read_all() const {
    return reals_as<T>(read_steps({0, steps_}));
  }
  /// All of them as they are stored, with no copy if they are in memory and not sparse.
  [[nodiscard]] std::shared_ptr<const Reals> share_all() const;

  [[nodiscard]] bool sparse() const { return sparse_ != nullptr; }
  /// The value of every cell that is not listed: NaN or 0.
  [[nodiscard]] double unlisted() const;
  /// The lists of some steps. Readings that are not sparse list every node.
  [[nodiscard]] ListedReadings listed(Range steps) const;
  /// The entries in those lists, counted without reading them.
  [[nodiscard]] std::int64_t count_listed(Range steps) const;

  /// Cuts `steps` into runs whose lists are cheap to hold. Reading them in turn is the fastest way
  /// through a file.
  [[nodiscard]] std::vector<Range> blocks(Range steps) const;

  /// A view whose feature i is feature `order[i]` of these.
  [[nodiscard]] Readings with_features(const std::vector<std::size_t>& order) const;
  /// A view whose node i is node `order[i]` of these. Each node must be there once.
  [[nodiscard]] Readings with_node_order(std::vector<NodeId> order) const;

 private:
  struct Sparse {
    std::vector<std::int64_t> offsets;
    Lister lister;
    double unlisted = 0;
  };

  void hold(Reals values);
  void require_steps(Range steps) const;
  [[nodiscard]] Reals spread(std::span<const NodeId> nodes, Range steps) const;

  std::int64_t steps_ = 0;
  std::int64_t nodes_ = 0;
  std::int64_t features_ = 0;
  // At most one of these is set.
  BoxReader reader_;
  std::shared_ptr<const Reals> in_memory_;
  std::shared_ptr<const Sparse> sparse_;
};

}  // namespace halograph
