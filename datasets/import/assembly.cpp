#include <future>

#include "import/signals.hpp"

namespace halograph {
namespace {

/// Indexed by `Combine`.
constexpr std::array combined_as = {"their mean",   "their sum", "the least",
                                    "the greatest", "the last",  "their mean"};

double combined(Combine rule, double so_far, double value) {
  if (rule == Combine::min) return std::min(so_far, value);
  if (rule == Combine::max) return std::max(so_far, value);
  return rule == Combine::last ? value : so_far + value;
}

/// Moves each row of `[rows, width]` to its step in place, since a second copy of a large table may
/// not fit. The other steps are `unlisted`.
template <class T>
std::vector<T> moved_to(Codes step_of, std::vector<T> values, std::int64_t steps,
                        std::int64_t width, double unlisted) {
  values.resize(steps * width, static_cast<T>(unlisted));
  step_of.resize(steps, -1);
  for (std::int64_t row = steps - 1; row >= 0; --row) {
    for (std::int64_t step = 0; (step = step_of[row]) >= 0 && step != row;) {
      std::swap_ranges(&values[row * width], &values[row * width] + width, &values[step * width]);
      std::swap(step_of[row], step_of[step]);
    }
  }
  return values;
}

/// Puts the rows of one sequence after another on the grid.
struct Assembler {
  SignalRows& rows;
  const TimeGrid& grid;
  Draft& draft;
  WildReadings& wild;
  const TableLayout& layout = draft.dataset.layout;
  const TextColumn& times = rows[Role::time];
  const bool sums = layout.combine == Combine::sum;
  const Absent absent = rows.times ? layout.absent : Absent::missing;
  const double unlisted = absent == Absent::zero ? 0 : std::nan("");

  // For the sequence at hand: the step of each time, and the number of each node.
  Codes step_of{};
  Codes place_of = Codes(rows.node_ids.size(), -1);
  /// Marks the first row of each cell that lacks some of the rows of its sum.
  std::vector<bool> lacking = std::vector<bool>(sums ? rows.count : 0);
  double stored = 0;
  double checked = 0;
  std::int64_t gaps = 0;
  std::atomic<std::int64_t> repeated = 0;
  std::atomic<std::int64_t> shared = 0;
  std::atomic<std::int64_t> partial_sums = 0;

  void add_sequence(std::size_t index, Rows own) {
    const TextColumn& codes = rows[Role::node];
    // One sequence has all nodes. A wide table's rows are those of a single one.
    Codes nodes(rows[Role::sequence] ? 0 : std::max<std::size_t>(codes.lines.size(), 1));
    std::iota(nodes.begin(), nodes.end(), 0);
    for (const std::uint32_t row : rows[Role::sequence] ? own : Rows()) {
      if (std::exchange(place_of[codes[row]], 0) < 0) nodes.push_back(codes[row]);
    }
    const OrderedIds ordered(picked(rows.node_ids, nodes));
    for (std::size_t i = 0; i < nodes.size(); ++i) place_of[nodes[i]] = ordered.positions[i];
    Sequence& sequence = draft.dataset.sequences.emplace_back(
        Sequence{.name = rows[Role::sequence] ? rows[Role::sequence].texts()[index] : "",
                 .node_ids = rows.is_long ? ordered.ids : rows.node_ids,
                 .start = grid.start(index)});

    const std::int64_t steps = grid.steps(index);
    const std::int64_t features = std::ssize(draft.dataset.features);
    Cells cells(
        own, steps, std::ssize(nodes), [&](std::uint32_t row) { return step_of[times[row]]; },
        [&](std::uint32_t row) { return place_of[codes[row]]; });
    check_size(rows.is_long && cells.sparse() ? cells.count() + steps : steps * std::ssize(nodes));
    const bool single = std::cmp_equal(cells.count(), own.size());
    const bool complete = cells.count() == steps * std::ssize(nodes);
    if (!single || !complete || sums) cells.sort_by_node();
    if (!single)
      for_each_task(steps, std::ssize(own), [&](std::int64_t step) { sort_by_time(cells, step); });
    if (sums && (absent == Absent::automatic || absent == Absent::missing))
      find_lacking(index, cells, ordered.ids);
    if (absent == Absent::zero) gaps += steps * std::ssize(nodes) - cells.count();
    for (std::int64_t step = 0; absent != Absent::zero && step < steps; ++step)
      gaps += cells.by_step[step].empty() ? 1 : 0;
    const auto policy = own.size() * rows.width > 1'000'000 && host_threads() > 1
                            ? std::launch::async
                            : std::launch::deferred;
    auto search = std::async(policy, [&] {
      if (!draft.expected) wild.search(own, place_of, std::ssize(nodes));
    });
    const auto moved = [&](auto& values) {
      search.wait();
      return Readings(
          steps, sequence.nodes(), features,
          moved_to(picked(step_of, times.codes), std::move(values), steps, rows.width, unlisted));
    };
    const auto fill = [&](Rows cell, std::span<double> out, bool again) {
      if (cell.size() > 1 || sums) return combine(cell, out, again);
      for (std::int64_t column = 0; column < rows.width; ++column)
        out[column] = rows.value(cell[0], column);
    };
    sequence.readings =
        !rows.tally || cells.count() < rows.count || rows[Role::sequence]
            ? cells.readings(rows.width, features, unlisted, fill, single, draft.digits)
        : rows.floats.empty() ? moved(rows.values)
                              : moved(rows.floats);
    search.get();
    if (rows.is_long) draft.listed.push_back(complete ? ListedReadings() : cells.list());
    for (const std::int32_t node : nodes) place_of[node] = -1;
  }

  void check_size(std::int64_t cells) {
    stored += static_cast<double>(cells) * static_cast<double>(rows.width);
    // Asking for the memory would cost a small sequence more than reading it.
    if (stored < checked + 100'000) return;
    checked = stored;
    if (stored > std::max(1e8, 1000.0 * static_cast<double>(rows.count * rows.width)))
      fail_at(rows.path, 0,
              "its steps and nodes make {:.0f} readings, of which it gives {}. Past 100 million, "
              "the limit is 1,000 for each one given: give a longer --step",
              stored, rows.count * rows.width);
    check_memory(rows.path, stored, sizeof(double), "readings", "give a longer --step");
  }

  /// Within each cell of a step. Its times are looked up first, so that those reads overlap.
  void sort_by_time(const auto& cells, std::int64_t step) const {
    const Rows own = cells.by_step[step];
    std::vector<std::pair<std::int64_t, std::uint32_t>> timed(own.size());
    for (std::size_t i = 0; i < own.size(); ++i) timed[i] = {grid.instant(times[own[i]]), own[i]};
    cells.each(step, [&](std::int32_t /*node*/, Rows cell) {
      const std::span part(&timed[cell.data() - own.data()], cell.size());
      if (std::ranges::is_sorted(part)) return;
      std::ranges::sort(part);
      for (std::size_t i = 0; i < part.size(); ++i) cell[i] = part[i].second;
    });
  }

  /// Unless `--absent` says what they mean, a sum stops at the first rows that are absent.
  void find_lacking(std::size_t index, const auto& cells, const Texts& ids) {
    std::vector<std::vector<Rows>> of_node(ids.size());
    for (std::int64_t step = 0; step < grid.steps(index); ++step)
      cells.each(step, [&](std::int32_t node, Rows cell) { of_node[node].push_back(cell); });
    for (std::size_t node = 0; node < ids.size(); ++node) {
      const auto ask = [&](std::int64_t step, std::string_view lack) {
        if (absent != Absent::automatic) return;
        fail_at(rows.path, 0,
                "{} has {} in the step at {}. Give --absent zero if no row means that there was "
                "nothing to add, or --absent missing if the amount is not known",
                rows.is_long ? "node " + shown(ids[node]) : "the table", lack,
                grid.cadence.format(grid.start(index, step)));
      };
      std::vector<Codes> own;
      for (const Rows cell : of_node[node]) own.push_back(picked(times.codes, cell));
      const std::vector<bool> marks = grid.short_steps(index, own);
      std::int64_t first_absent = 0;
      for (std::size_t i = 0; i < own.size(); ++i) {
        lacking[of_node[node][i][0]] = marks[i];
        if (marks[i]) ask(step_of[own[i][0]], "fewer rows than usual");
        if (step_of[own[i][0]] == first_absent) ++first_absent;
      }
      if (first_absent < grid.steps(index)) ask(first_absent, "no row");
    }
  }

  [[noreturn]] void refuse_conflict(std::int64_t first, std::int64_t second,
                                    std::int64_t column) const {
    const std::int64_t line = rows.line(second);
    std::string ways = "Remove one, or give --combine mean, sum, min, max or last";
    if (grid.cadence.clock == Clock::local && layout.time_zone.empty())
      ways += "; if the hour came twice as the clocks went back, give --time-zone";
    if (grid.cadence.clock == Clock::utc && !layout.time_zone.empty() && !layout.hour_ending)
      ways += "; if each time is the end of its hour, give --hour-ending";
    if (line > 0)
      ways += "; if another column tells the rows apart, add it to --node-column or --time-column";
    fail_at(rows.path, line, "node {} reads {} at {}, but {} {}. {}",
            shown(rows.node_id(first, column)), shown_number(rows.value(second, column)),
            grid.cadence.format(grid.time(times[second])), shown_number(rows.value(first, column)),
            rows.place(first), ways);
  }

  /// Sets `out` from each column's readings at the distinct times.
  [[gnu::noinline]] void combine(Rows cell, std::span<double> out, bool again) {
    const Combine rule = layout.combine;
    // A rule that is given counts every row: two sales of one day are two, even if they are alike.
    const auto same_time = [&](std::int64_t a, std::int64_t b) {
      return rule == Combine::automatic && grid.instant(times[a]) == grid.instant(times[b]);
    };
    std::int64_t repeats = 0;
    for (std::size_t i = 1; i < cell.size(); ++i)
      repeats += same_time(cell[i], cell[i - 1]) ? 1 : 0;
    if (repeats > 0 && !again) repeated += repeats;
    if (cell.size() > 1 && !again) shared += std::ssize(cell) - 1 - repeats;
    for (std::int64_t column = 0; column < rows.width; ++column) {
      std::int64_t last = 0;
      std::int64_t count = 0;
      double result = 0;
      for (const std::uint32_t row : cell) {
        const double value = rows.value(row, column);
        if (std::isnan(value)) continue;
        if (count > 0 && same_time(last, row)) {
          if (value != rows.value(last, column)) refuse_conflict(last, row, column);
          continue;
        }
        result = ++count == 1 ? value : combined(rule, result, value);
        last = row;
      }
      const bool partial = sums && absent != Absent::skipped && count > 0 &&
                           (lacking[cell[0]] || count < std::ssize(cell));
      if (partial && !again) ++partial_sums;
      if (rule == Combine::mean || rule == Combine::automatic) result /= static_cast<double>(count);
      out[column] = count > 0 && !partial ? result : std::nan("");
    }
  }
};

}  // namespace

void assemble(SignalRows& rows, const Groups& sequences, const TimeGrid& grid,
              const std::vector<Codes>& times, Draft& draft) {
  WildReadings wild{rows, draft.dataset.features};
  Assembler all{rows, grid, draft, wild};
  for (std::size_t index = 0; index < times.size(); ++index) {
    all.step_of.resize(
        std::max<std::size_t>(all.step_of.size(), std::ranges::max(times[index]) + 1));
    for (const std::int32_t time : times[index]) all.step_of[time] = grid.step_of(index, time);
    all.add_sequence(index, sequences[index]);
  }
  wild.tell(draft);
  draft.note_count(all.repeated, "{} row(s) repeated an earlier one, and were used once.");
  if (all.shared > 0)
    draft.note("{} row(s) fell in the same step as an earlier one. Of such readings, {} was taken.",
               all.shared.load(), combined_as.at(static_cast<int>(all.layout.combine)));
  draft.note_count(all.gaps, all.absent == Absent::zero
                                 ? "In {} case(s) a step had no row, and reads 0."
                                 : "{} step(s) have no row, and count as missing.");
  draft.note_count(all.partial_sums,
                   "{} sum(s) lack some of their readings, and count as missing.");
}

}  // namespace halograph
