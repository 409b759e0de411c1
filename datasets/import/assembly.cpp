#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "import/limits.hpp"
#include "import/short_steps.hpp"
#include "import/signals.hpp"

namespace halograph {
namespace {

using Record = SignalRows::Record;

/// Indexed by `Combine`.
constexpr std::array combined_as = {"their mean",   "their sum", "the least",
                                    "the greatest", "the last",  "their mean"};

double combined(Combine rule, double so_far, double value) {
  if (rule == Combine::min) return std::min(so_far, value);
  if (rule == Combine::max) return std::max(so_far, value);
  return rule == Combine::last ? value : so_far + value;
}

/// Puts the rows of one sequence after another on the grid.
class Assembler {
 public:
  Assembler(SignalRows& rows, const TimeGrid& grid)
      : rows_(rows),
        grid_(grid),
        width_(rows.width()),
        sums_(rows.layout.combine == Combine::sum),
        absent_(rows.times ? rows.layout.absent : Absent::missing),
        cells_(width_) {}

  void assemble(Signals& signals, Notes& notes) {
    double cells = 0;
    std::vector<bool> sparse(rows_.records.size());
    for (std::size_t index = 0; index < sparse.size(); ++index) {
      const std::int64_t steps = grid_.steps(index);
      const std::int64_t nodes = std::ssize(nodes_of(index));
      std::int64_t listed = 0;
      each_listed_step(index, [&](std::int64_t /*step*/) { ++listed; });
      sparse[index] = rows_.is_long && worth_listing(listed, steps, nodes);
      cells += sparse[index] ? static_cast<double>(listed * width_ + steps)
                             : static_cast<double>(steps) * static_cast<double>(nodes * width_);
    }
    check_grid(rows_.path, cells, static_cast<double>(rows_.values.size()));
    signals.dataset.sequences.reserve(sparse.size());
    for (std::size_t index = 0; index < sparse.size(); ++index) fill(index, sparse[index], signals);
    note_count(notes, repeated_, "{} row(s) repeated an earlier one, and were used once.");
    if (shared_ > 0) {
      notes.push_back(fmt::format(
          "{} row(s) fell in the same step as an earlier one. Of such readings, {} was taken.",
          shared_, combined_as.at(static_cast<int>(rows_.layout.combine))));
    }
    if (absent_ == Absent::zero) {
      note_count(notes, absent_rows_, "In {} case(s) a step had no row, and reads 0.");
    } else {
      note_count(notes, gaps_, "{} step(s) have no row, and count as missing.");
    }
    note_count(notes, partial_sums_,
               "{} sum(s) lack some of their readings, and count as missing.");
  }

 private:
  /// Those that have rows.
  [[nodiscard]] std::vector<std::int32_t> nodes_of(std::size_t index) const {
    std::vector<std::int32_t> nodes;
    for (const Record& record : rows_.records[index]) {
      if (nodes.empty() || nodes.back() != record.node) nodes.push_back(record.node);
    }
    return nodes;
  }

  /// Visits a step once for each node that has rows in it.
  void each_listed_step(std::size_t index, const auto& visit) const {
    std::pair<std::int32_t, std::int64_t> last{-1, 0};
    for (const Record& record : rows_.records[index]) {
      const std::pair cell(record.node, grid_.step_of(index, record.time));
      if (std::exchange(last, cell) != cell && cell.second >= 0 && cell.second < grid_.steps(index))
        visit(cell.second);
    }
  }

  /// What a step without a row reads.
  [[nodiscard]] float unlisted() const { return absent_ == Absent::zero ? 0 : std::nanf(""); }

  [[nodiscard]] double value_of(const Record& record, std::int64_t column) const {
    return rows_.values[record.row * width_ + column];
  }

  [[noreturn]] void refuse_conflict(const Record& first, const Record& second,
                                    std::int64_t column) const {
    const Cadence& cadence = grid_.cadence();
    std::string ways = "Remove one, or give --combine mean, sum, min, max or last";
    if (cadence.clock == Clock::local && rows_.layout.time_zone.empty())
      ways += "; if the hour came twice as the clocks went back, give --time-zone";
    if (cadence.clock == Clock::utc && !rows_.layout.time_zone.empty() && !rows_.layout.hour_ending)
      ways += "; if each time is the end of its hour, give --hour-ending";
    if (first.line > 0)
      ways += "; if another column tells the rows apart, add it to --node-column or --time-column";
    fail_at(
        rows_.path, second.line,
        fmt::format("node {} reads {} at {}, but {} {}. {}", shown(rows_.node_id(first, column)),
                    shown_number(value_of(second, column)), cadence.format(grid_.time(second.time)),
                    shown_number(value_of(first, column)),
                    first.line > 0 ? fmt::format("on line {}", first.line) : "in an earlier row",
                    ways));
  }

  [[noreturn]] void refuse_absence(std::size_t index, std::int64_t step, const Record& of_node,
                                   std::string_view lack) const {
    fail_at(rows_.path, 0,
            fmt::format("{} has {} in the step at {}. Give --absent zero if no row means that "
                        "there was nothing to add, or --absent missing if the amount is not known",
                        rows_.is_long ? "node " + shown(rows_.node_id(of_node, 0)) : "the table",
                        lack, grid_.cadence().format(grid_.start(index, step))));
  }

  /// Sets `cells_` from each column's readings at the distinct times. Unless the rows are
  /// `whole`, they have no sum.
  void combine(StepRows rows, bool whole) {
    if (rows.size() == 1 && whole) return rows_.values.copy(rows[0].row * width_, cells_);
    const Combine rule = rows_.layout.combine;
    // A rule that is given counts every row: two sales of one day are two, even if they are alike.
    const auto same_time = [&](const Record& a, const Record& b) {
      return rule == Combine::automatic && grid_.instant(a.time) == grid_.instant(b.time);
    };
    for (std::size_t i = 1; i < rows.size(); ++i)
      ++(same_time(rows[i], rows[i - 1]) ? repeated_ : shared_);
    for (std::int64_t column = 0; column < width_; ++column) {
      const Record* last = nullptr;
      double result = 0;
      double count = 0;
      for (const Record& row : rows) {
        const double value = value_of(row, column);
        if (std::isnan(value)) continue;
        if (last != nullptr && same_time(*last, row)) {
          if (value != value_of(*last, column)) refuse_conflict(*last, row, column);
          continue;
        }
        result = ++count == 1 ? value : combined(rule, result, value);
        last = &row;
      }
      const bool partial = sums_ && absent_ != Absent::skipped && count > 0 &&
                           (!whole || count < static_cast<double>(rows.size()));
      partial_sums_ += partial ? 1 : 0;
      if (rule == Combine::mean || rule == Combine::automatic) result /= std::max(count, 1.0);
      cells_[column] = count > 0 && !partial ? result : std::nan("");
    }
  }

  /// Takes the first node's rows off `records`, and groups those that lie on the grid.
  std::vector<StepRows> next_node(std::size_t index, std::span<const Record>& records) const {
    std::vector<StepRows> steps;
    const std::int32_t node = records[0].node;
    while (!records.empty() && records[0].node == node) {
      const std::int64_t step = grid_.step_of(index, records[0].time);
      const auto end = std::find_if(records.begin() + 1, records.end(), [&](const Record& other) {
        return other.node != node || grid_.step_of(index, other.time) != step;
      });
      if (step >= 0 && step < grid_.steps(index)) steps.emplace_back(records.begin(), end);
      records = {end, records.end()};
    }
    return steps;
  }

  /// Lists the nodes that have rows in each step. Returns `[steps, nodes, width]`, or if `sparse`
  /// the values of those lists.
  SplitDoubles lay_out(std::size_t index, std::int32_t nodes, bool sparse, ListedReadings& listed) {
    const std::int64_t steps = grid_.steps(index);
    const bool asks = sums_ && absent_ == Absent::automatic;
    std::vector<std::int64_t> next(steps + 1);
    each_listed_step(index, [&](std::int64_t step) { ++next[step + 1]; });
    gaps_ += std::count(next.begin() + 1, next.end(), 0);
    std::partial_sum(next.begin(), next.end(), next.begin());
    listed = {next, std::vector<NodeId>(next.back())};
    absent_rows_ += steps * nodes - next.back();
    SplitDoubles values((sparse ? next.back() : steps * nodes) * width_, unlisted());
    std::span<const Record> records = rows_.records[index];
    for (std::int32_t node = 0; node < nodes; ++node) {
      const Record& first = records[0];
      const std::vector<StepRows> own = next_node(index, records);
      const std::vector<bool> lacking = asks || (sums_ && absent_ == Absent::missing)
                                            ? short_steps(own, grid_, index)
                                            : std::vector<bool>(own.size());
      std::int64_t first_absent = 0;
      for (std::size_t i = 0; i < own.size(); ++i) {
        const std::int64_t step = grid_.step_of(index, own[i][0].time);
        if (asks && lacking[i]) refuse_absence(index, step, first, "fewer rows than usual");
        combine(own[i], !lacking[i]);
        values.write((sparse ? next[step] : step * nodes + node) * width_, cells_);
        listed.nodes[next[step]++] = NodeId{node};
        if (step == first_absent) ++first_absent;
      }
      if (asks && first_absent < steps) refuse_absence(index, first_absent, first, "no row");
    }
    return values;
  }

  /// Whether the file's rows are one wide sequence, in order and each in a step of its own.
  [[nodiscard]] bool in_order_of_steps() const {
    std::int32_t row = 0;
    std::int64_t before = -1;
    const auto follows = [&](const Record& record) {
      const std::int64_t step = grid_.step_of(0, record.time);
      return record.row == row++ && std::exchange(before, step) < step && step < grid_.steps(0);
    };
    return !rows_.is_long && rows_.records.size() == 1 &&
           std::ranges::all_of(rows_.records[0], follows) && (row == grid_.steps(0) || !sums_);
  }

  /// Moves such rows to their steps in place, since a second copy of a large table may not fit.
  SplitDoubles with_gaps() {
    const std::vector<Record>& records = rows_.records[0];
    gaps_ = absent_rows_ = grid_.steps(0) - std::ssize(records);
    rows_.values.resize(grid_.steps(0) * width_);
    for (std::int64_t step = grid_.steps(0) - 1, row = std::ssize(records) - 1; step > row;
         --step) {
      std::ranges::fill(cells_, unlisted());
      if (row >= 0 && grid_.step_of(0, records[row].time) == step)
        rows_.values.copy(row-- * width_, cells_);
      rows_.values.write(step * width_, cells_);
    }
    return std::move(rows_.values);
  }

  void fill(std::size_t index, bool sparse, Signals& signals) {
    const std::vector<std::int32_t> nodes = nodes_of(index);
    ListedReadings listed;
    SplitDoubles values =
        in_order_of_steps()
            ? with_gaps()
            : lay_out(index, static_cast<std::int32_t>(nodes.size()), sparse, listed);
    Sequence& sequence = signals.dataset.sequences.emplace_back();
    sequence.name = rows_.sequences[index];
    sequence.start = grid_.start(index);
    if (rows_.is_long) {
      sequence.node_ids.reserve(nodes.size());
      for (const std::int32_t node : nodes) sequence.node_ids.push_back(rows_.node_ids[node]);
    } else {
      sequence.node_ids = rows_.node_ids;
    }
    const std::int64_t features = std::ssize(rows_.features);
    sequence.readings =
        sparse ? std::move(values).into_readings(listed, sequence.nodes(), features, unlisted())
               : std::move(values).into_readings(grid_.steps(index), sequence.nodes(), features);
    if (rows_.is_long) signals.listed.push_back(std::move(listed));
    rows_.records[index] = std::vector<Record>();
  }

  SignalRows& rows_;
  const TimeGrid& grid_;
  std::int64_t width_;
  bool sums_;
  Absent absent_;
  std::vector<double> cells_;  ///< One node's readings in one step.
  std::int64_t repeated_ = 0;
  std::int64_t shared_ = 0;
  std::int64_t gaps_ = 0;
  std::int64_t absent_rows_ = 0;
  std::int64_t partial_sums_ = 0;
};

}  // namespace

void assemble(SignalRows& rows, const TimeGrid& grid, Signals& signals, Notes& notes) {
  Assembler(rows, grid).assemble(signals, notes);
}

}  // namespace halograph
