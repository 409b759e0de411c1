#include "import/graphs.hpp"
#include "store/civil.hpp"

namespace halograph {
namespace {

struct EdgeMatcher {
  const EdgeList& list;
  Draft& draft;
  const Dataset& dataset = draft.dataset;
  const AllNodes all{dataset};
  const Codes known = match_names(list.ids, all.ids, draft.wide());
  const Times times = list[Role::time] && list.count > 0 ? times_beside(list, draft) : Times();
  /// For each of all nodes, its number in the sequence at hand.
  Codes node_of = Codes(all.ids.size(), -1);
  EdgeSets sets{};
  std::int64_t unknown = 0;
  std::int64_t outside = 0;

  /// Whether each end of a row `is_there`. If not, that is an error, or the row counts as dropped.
  bool has_ends(std::uint32_t row, const auto& is_there) {
    for (const Role end : {Role::source, Role::target}) {
      if (is_there(known[list[end][row]])) continue;
      if (!draft.sources.drop_unknown_nodes)
        refuse_unknown_node(draft, list.path, list.line(row), list.ids[list[end][row]]);
      ++unknown;
      return false;
    }
    return true;
  }

  void match() {
    RowList rows = all_rows(list.count);
    std::erase_if(rows, [&](std::uint32_t row) {
      return !has_ends(row, [](std::int32_t node) { return node >= 0; });
    });
    const TextColumn& names = list[Role::sequence];
    if (names || dataset.sequences.size() == 1) {
      const Codes index_of = names ? find_sequences(names) : Codes{0};
      const Groups groups(rows, std::ssize(dataset.sequences),
                          [&](std::uint32_t row) { return index_of[names[row]]; });
      for (std::size_t index = 0; index < dataset.sequences.size(); ++index)
        add(index, groups[index]);
      return;
    }
    // So that a sequence costs its own edges, and not all that the sequences share.
    const Groups leaving(rows, std::ssize(all.ids),
                         [&](std::uint32_t row) { return known[list[Role::source][row]]; });
    for (std::size_t index = 0; index < dataset.sequences.size(); ++index) {
      RowList own;
      for (const std::int32_t member : all.members[index])
        std::ranges::copy(leaving[member], std::back_inserter(own));
      std::ranges::sort(own);
      add(index, own);
    }
  }

  [[nodiscard]] Codes find_sequences(const TextColumn& wanted) const {
    Texts names(dataset.sequences.size());
    std::ranges::transform(dataset.sequences, names.begin(), &Sequence::name);
    Codes found = match_names(wanted.texts(), names, false);
    if (const std::size_t lost = std::ranges::find(found, -1) - found.begin(); lost < found.size())
      fail_at(list.path, wanted.lines[lost], "the signals have no sequence {}{}",
              shown(wanted.texts()[lost]), dataset.independent ? "" : ": give --sequence-column");
    return found;
  }

  void add(std::size_t index, Rows rows) {
    const Sequence& sequence = dataset.sequences[index];
    for (std::int32_t node = 0; node < sequence.nodes(); ++node)
      node_of[all.members[index][node]] = node;
    const std::size_t first = sets.size();
    sets.resize(first + (list[Role::time] ? sequence.steps() : 1));
    if (!list[Role::time]) reserve_mapped(sets[first], rows.size());
    for (const std::uint32_t row : rows) {
      // A graph that all sequences share may have nodes that this one does not.
      const auto is_there = [&](std::int32_t node) { return node_of[node] >= 0; };
      if (list[Role::sequence] ? !has_ends(row, is_there)
                               : !is_there(known[list[Role::target][row]]))
        continue;
      Edge edge = list.edge(row);
      for (NodeId* end : {&edge.source, &edge.target}) *end = NodeId{node_of[known[number(*end)]]};
      if (const std::int64_t step = find_step(sequence, row); step >= 0)
        sets[first + step].push_back(edge);
    }
    for (const std::int32_t member : all.members[index]) node_of[member] = -1;
  }

  /// -1 if the edge lies outside the sequence.
  std::int64_t find_step(const Sequence& sequence, std::uint32_t row) {
    if (!list[Role::time]) return 0;
    const std::int64_t time = times.values[list[Role::time][row]];
    const std::int64_t step = step_at(dataset.cadence, sequence.start, time);
    if (step < 0 || step >= sequence.steps()) {
      ++outside;
      return -1;
    }
    if (draft.sources.layout.step.empty() && dataset.cadence.advance(sequence.start, step) != time)
      fail_at(list.path, list.line(row),
              "{} lies between two steps of the signals: give --step to floor the times",
              dataset.cadence.format(time));
    return step;
  }
};

/// By the flags of the main table, unless the times show a form of their own.
Times read_spelt(const Records& table, const Spelling& layout, const Cadence& cadence) try {
  return read_times(table.path, table[Role::time], {layout, cadence});
} catch (const Error&) {
  if (!layout.borrowed) throw;
  const TableLayout bare{
      .step = layout.step, .time_zone = layout.time_zone, .hour_ending = layout.hour_ending};
  return read_times(table.path, table[Role::time], {bare, cadence});
}

/// Whether dates such as 01/02/2024 would meet more of the signals, with day and month swapped.
bool fit_better_swapped(const Times& times, const Dataset& dataset) {
  if (!times.format.starts_with("%d/%m") && !times.format.starts_with("%m/%d") &&
      !times.format.starts_with("%d-%m") && !times.format.starts_with("%m-%d"))
    return false;
  const Sequence& last = dataset.sequences.back();
  const Range signals{dataset.sequences[0].start,
                      dataset.cadence.advance(last.start, last.steps())};
  std::array<std::vector<std::int64_t>, 2> within;
  for (const std::int64_t time : times.values) {
    const cctz::civil_day day = day_of(time);
    if (day.day() > 12) return false;
    const cctz::civil_day swapped(day.year(), day.day(), day.month());
    for (const int way : {0, 1}) {
      const std::int64_t own = time + way * (swapped - day) * microseconds_a_day;
      if (own >= signals.begin && own < signals.end) within[way].push_back(own);
    }
  }
  const auto fit = [](const std::vector<std::int64_t>& own) {
    return std::pair(own.size(), own.empty() ? 0 : std::ranges::max(own) - std::ranges::min(own));
  };
  return fit(within[1]) > fit(within[0]);
}

/// Cuts the rows wherever their times leap, as where a long table starts on its next node.
RowTimes runs_of(Codes& rows, const Times& times) {
  Codes runs(rows.size());
  for (std::size_t i = 1; i < rows.size(); ++i)
    runs[i] =
        runs[i - 1] +
        (std::abs(times.values[rows[i]] - times.values[rows[i - 1]]) > microseconds_a_day / 12 ? 1
                                                                                               : 0);
  return {rows, [runs = std::move(runs)](std::int64_t row) { return runs[row]; }};
}

}  // namespace

Times times_beside(const Records& table, const Draft& draft, Codes* rows) {
  const Cadence& cadence = draft.dataset.cadence;
  const Spelling layout(draft, table.path);
  Times times = read_spelt(table, layout, cadence);
  if (layout.borrowed && times.moved > 0)
    fail_at(table.path, 0,
            "its times may or may not be the ends of their hours too: give --read-as {0} "
            "--hour-ending, or --read-as {0} --hour-starting",
            layout.file);
  if (layout.borrowed && fit_better_swapped(times, draft.dataset))
    fail_at(table.path, 0,
            "its dates would meet more of the signals with day and month swapped: give --read-as "
            "{} '--date-order day-first', or month-first",
            layout.file);
  const RowTimes series = rows != nullptr ? runs_of(*rows, times) : RowTimes();
  const TableLayout signals{.step = layout.step,
                            .time_zone = draft.sources.layout.time_zone,
                            .hour_ending = layout.hour_ending};
  if (!layout.time_zone.empty() && layout.time_zone != signals.time_zone)
    apply_zone(times, {layout, Cadence{Clock::utc}}, series);
  times.zone = cadence.zone;
  apply_zone(times, {signals, cadence}, series);
  if (times.clock == cadence.clock) return times;
  constexpr std::array kinds = {"step numbers", "dates without a UTC offset",
                                "Unix times or dates with a UTC offset"};
  const bool dated = times.clock != Clock::index && cadence.clock != Clock::index;
  fail_at(table.path, times.lines[0], "these times are {}, but the signals' are {}{}",
          kinds.at(static_cast<int>(times.clock)), kinds.at(static_cast<int>(cadence.clock)),
          dated ? ": give --time-zone" : "");
}

EdgeSets match_edges(const EdgeList& list, Draft& draft) {
  const Sequence& first = draft.dataset.sequences[0];
  if (draft.dataset.sequences.size() == 1 && !list[Role::time] && !list[Role::sequence] &&
      list.ids == first.node_ids) {
    EdgeSets all(1);
    reserve_mapped(all[0], list.count * (draft.sources.undirected ? 2 : 1));
    for (std::uint32_t row = 0; row < list.count; ++row) all[0].push_back(list.edge(row));
    return all;
  }
  EdgeMatcher matcher{list, draft};
  matcher.match();
  const bool none = std::ranges::all_of(matcher.sets, &std::vector<Edge>::empty);
  if (none && matcher.outside > 0)
    fail_at(list.path, 0, "no edge lies within the times of the signals, which start at {}",
            draft.dataset.cadence.format(first.start));
  if (none && matcher.unknown > 0)
    fail_at(list.path, 0,
            "--drop-unknown-nodes would drop every edge: its ids look like {}, but the signals' "
            "like {}. Give the nodes the same ids in both files{}",
            shown(list.ids[0]), shown(first.node_ids[0]),
            draft.named ? "" : ", or list the signals' ids in --node-ids");
  draft.note_count(matcher.unknown, "Dropped {} edge(s) of nodes that the signals lack.");
  draft.note_count(matcher.outside, "Dropped {} edge(s) from before or after the signals.");
  return std::move(matcher.sets);
}

}  // namespace halograph
