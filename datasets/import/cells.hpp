#pragma once

#include <atomic>
#include <numeric>

#include <halograph/graph/host_threads.hpp>

#include "import/draft.hpp"
#include "store/rounding.hpp"

/// The one assembly of rows into steps and nodes.
namespace halograph {

/// Rows of a table, by their numbers.
using RowList = std::vector<std::uint32_t>;
using Rows = std::span<std::uint32_t>;

inline RowList all_rows(std::int64_t count) {
  auto rows = large_vector<std::uint32_t>(count);
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

/// Puts rows in the order of their keys, which lie below `keys`. Those of one key keep their order.
class Groups {
 public:
  Groups(Rows rows, std::int64_t keys, const auto& key_of) : rows_(rows), ends_(keys + 1) {
    std::atomic<bool> sorted = true;
    const std::int64_t count = keys == 1 ? 0 : std::ssize(rows);
    for_each_range(count, count, [&](std::int64_t first, std::int64_t last) {
      const Rows own = rows.first(std::min(last + 1, count)).subspan(first);
      if (!std::ranges::is_sorted(own, {}, key_of)) sorted = false;
    });
    // Searching for each key's end beats counting, unless the keys have few rows each.
    const bool search = sorted && 32 * keys < std::ssize(rows);
    for (std::int64_t key = 0; search && key < keys; ++key)
      ends_[key] = std::ranges::upper_bound(rows, key, {}, key_of) - rows.begin();
    if (search) return;
    for (const std::uint32_t row : rows) ++ends_[key_of(row) + 1];
    std::partial_sum(ends_.begin(), ends_.end(), ends_.begin());
    for (const std::uint32_t row : RowList(rows.begin(), rows.end()))
      rows[ends_[key_of(row)]++] = row;
  }

  Rows operator[](std::int64_t key) const {
    return rows_.first(ends_[key]).subspan(key == 0 ? 0 : ends_[key - 1]);
  }

 private:
  Rows rows_;
  RowList ends_;
};

/// Rows in the order of their steps. A *cell* is a node in a step in which it has rows.
template <class NodeOf>
class Cells {
 public:
  /// `step_of` gives `steps` for a row that lies outside.
  Cells(Rows rows, std::int64_t steps, std::int64_t nodes, const auto& step_of, NodeOf node_of)
      : by_step(rows, steps + 1, step_of),
        node_of_(node_of),
        steps_(steps),
        nodes_(nodes),
        work_(rows.size()),
        offsets_(steps + 1) {
    for_each_task(steps, work_, [&](std::int64_t step) {
      const Rows own = by_step[step];
      if (is_crowded(own)) {
        std::vector<std::int16_t> seen(nodes);
        for (const std::uint32_t row : own) seen[node_of(row)] = 1;
        offsets_[step + 1] = std::accumulate(seen.begin(), seen.end(), 0);
      } else {
        std::ranges::stable_sort(own, {}, node_of);
        each(step, [&](std::int32_t /*node*/, Rows /*rows*/) { ++offsets_[step + 1]; });
      }
    });
    std::partial_sum(offsets_.begin(), offsets_.end(), offsets_.begin());
    if (sparse()) sort_by_node();
  }

  Groups by_step;

  [[nodiscard]] std::int64_t count() const { return offsets_.back(); }
  /// Whether they are so few that the readings are stored as lists.
  [[nodiscard]] bool sparse() const { return 4 * count() < steps_ * nodes_; }

  /// Within each step. Only single rows of dense cells can be visited without it.
  void sort_by_node() {
    if (std::exchange(sorted_, true)) return;
    for_each_task(steps_, work_, [&](std::int64_t step) {
      if (is_crowded(by_step[step])) const Groups by_node(by_step[step], nodes_, node_of_);
    });
  }

  /// Calls `visit(node, rows)` for each cell of a step, or for each of its rows `singly`, which
  /// spares a branch that cannot be predicted.
  void each(std::int64_t step, const auto& visit, bool singly = false) const {
    const Rows rows = by_step[step];
    for (std::size_t row = 0; singly && row < rows.size(); ++row)
      visit(node_of_(rows[row]), rows.subspan(row, 1));
    for (std::size_t first = 0, end = 0; !singly && first < rows.size(); first = end) {
      const std::int32_t node = node_of_(rows[end++]);
      while (end < rows.size() && node_of_(rows[end]) == node) ++end;
      visit(node, rows.subspan(first, end - first));
    }
  }

  /// The nodes of each step's cells, without values.
  [[nodiscard]] ListedReadings list() const {
    ListedReadings lists{offsets_, std::vector<NodeId>(count())};
    for_each_task(steps_, work_, [&](std::int64_t step) {
      NodeId* next = lists.nodes.data() + offsets_[step];
      each(step, [&](std::int32_t node, Rows /*rows*/) { *next++ = NodeId{node}; });
    });
    return lists;
  }

  /// `combine(rows, values, again)` sets the `width` values of a cell, from any thread, and may be
  /// asked `again`. They are those of one node, or in a wide table of all. Where there is no cell,
  /// they are `unlisted`. They are stored as floats, unless they need doubles.
  [[nodiscard]] Readings readings(std::int64_t width, std::int64_t features, double unlisted,
                                  const auto& combine, bool singly,
                                  Digits digits = Digits::needed) const {
    const bool listed = sparse() && width == features;
    const auto values_of = [&](Range steps, bool again) {
      std::vector<double> values((listed ? count() : steps.size() * nodes_) * width, unlisted);
      for (std::int64_t step = steps.begin; step < steps.end; ++step) {
        double* first =
            values.data() + (listed ? offsets_[step] : (step - steps.begin) * nodes_) * width;
        std::int32_t before = -1;
        std::int64_t cell = -1;
        const auto add = [&](std::int32_t node, Rows rows) {
          if (listed) cell += std::exchange(before, node) != node ? 1 : 0;
          combine(rows, std::span(first + (listed ? cell : node) * width, width), again);
        };
        each(step, add, singly);
      }
      return values;
    };
    if (listed) return from_lists(values_of({0, steps_}, false), features, unlisted, digits);
    // Fresh memory costs more than filling it, so doubles are made a run of steps at a time.
    const std::int64_t series = nodes_ * width;
    const std::int64_t run = 64 + 65'536 / series;
    auto floats = large_vector<float>(steps_ * series);
    std::atomic<bool> doubles = false;
    for_each_task((steps_ + run - 1) / run, work_ * width, [&](std::int64_t task) {
      const std::vector<double> values =
          values_of({task * run, std::min(steps_, (task + 1) * run)}, false);
      if (needs_doubles(values, series) || loses_digits(values, digits)) doubles = true;
      std::ranges::copy(values, &floats[task * run * series]);
    });
    if (!doubles) return {steps_, series / features, features, std::move(floats)};
    floats = std::vector<float>();
    return {steps_, series / features, features, Reals(values_of({0, steps_}, true))};
  }

 private:
  /// Whether a step's rows repay a number for each node.
  [[nodiscard]] bool is_crowded(Rows rows) const { return nodes_ <= 16 * std::ssize(rows); }

  [[nodiscard]] Readings from_lists(std::vector<double> values, std::int64_t features,
                                    double unlisted, Digits digits) const {
    ListedReadings lists = list();
    RoundingTally tally(nodes_ * features);
    for (std::int64_t cell = 0; cell < count(); ++cell)
      tally.add(std::span(&values[cell * features], features),
                number(lists.nodes[cell]) * features);
    lists.values = tally.needs_doubles() || loses_digits(values, digits)
                       ? Reals(std::move(values))
                       : reals_as<float>(std::move(values));
    return Readings::from_lists(nodes_, features, std::move(lists), unlisted);
  }

  NodeOf node_of_;
  std::int64_t steps_;
  std::int64_t nodes_;
  std::int64_t work_;
  bool sorted_ = false;
  std::vector<std::int64_t> offsets_;  ///< How many cells lie before each step.
};

}  // namespace halograph
