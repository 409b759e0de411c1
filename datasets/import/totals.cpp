#include <set>

#include "import/signals.hpp"

// Rows and columns that add up the others, as spreadsheets and offices of statistics publish them.
namespace halograph {
namespace {

const ColumnNames total_names = {
    "total",  "totals", "grandtotal", "subtotal",     "sum",         "average",
    "mean",   "avg",    "gesamt",     "insgesamt",    "summe",       "totaal",
    "totale", "totalt", "totales",    "\u5408\u8a08", "\u5408\u8ba1"};

bool is_total(const std::string& name) { return is_one_of(name, total_names); }

/// Only the readings tell whether such a name is a total's.
bool hints_at_total(const std::string& name) {
  return std::ranges::any_of(words_of(name), [](const std::string& word) {
    return is_total(word) || word == "all" || word == "both";
  });
}

/// Published totals are often rounded.
bool agree(double total, double sum) { return std::abs(total - sum) <= 1e-3 * std::abs(sum); }

enum class Kind { part, total, ignored };

/// Some steps of a sequence, spread evenly over it.
class Sample {
 public:
  explicit Sample(const Readings& readings) : features_(readings.features()) {
    const std::int64_t count = std::min<std::int64_t>(readings.steps(), 32);
    for (std::int64_t i = 0; i < count; ++i) {
      const std::int64_t step = i * readings.steps() / count;
      const ListedReadings own = readings.listed({step, step + 1});
      steps_.emplace_back(own.nodes, reals_as<double>(own.values));
    }
  }

  /// Whether in some feature the totals together equal the parts, in nine of ten steps that have
  /// both. They must vary, and have `least` such steps, so that it is no chance.
  [[nodiscard]] bool adds_up(const std::vector<Kind>& kinds, std::size_t least) const {
    for (std::int64_t feature = 0; feature < features_; ++feature) {
      std::set<double> agreeing;
      std::int64_t margin = 0;
      for (const auto& [nodes, values] : steps_) {
        std::array<double, 3> sums{};
        for (std::size_t i = 0; i < nodes.size(); ++i) {
          const double value = values[i * features_ + feature];
          if (!std::isnan(value)) sums.at(static_cast<int>(kinds[number(nodes[i])])) += value;
        }
        if (sums[0] == 0 || sums[1] == 0) continue;
        margin += agree(sums[1], sums[0]) ? 1 : -9;
        if (agree(sums[1], sums[0])) agreeing.insert(sums[1]);
      }
      if (margin >= 0 && agreeing.size() >= least) return true;
    }
    return false;
  }

  /// The two parts with the largest readings, and their sizes, the larger first.
  [[nodiscard]] auto largest(const std::vector<Kind>& kinds) const {
    std::vector<std::pair<double, std::size_t>> sizes(kinds.size());
    for (const auto& [nodes, values] : steps_) {
      for (std::size_t i = 0; i < values.size(); ++i) {
        const std::size_t node = number(nodes[i / features_]);
        if (kinds[node] == Kind::part && !std::isnan(values[i]))
          sizes[node] = {sizes[node].first + std::abs(values[i]), node};
      }
    }
    std::ranges::partial_sort(sizes, sizes.begin() + 2, std::greater());
    return std::array{sizes[0], sizes[1]};
  }

 private:
  std::int64_t features_;
  std::vector<std::pair<std::vector<NodeId>, std::vector<double>>> steps_;
};

}  // namespace

void find_totals(Draft& draft) {
  const Sequence& first = draft.dataset.sequences[0];
  const Texts& ids = first.node_ids;
  if (!draft.named) return;
  const Codes wanted = match_names(ids, draft.dataset.layout.value_columns, true);
  const Codes empty = match_names(ids, draft.empty_nodes, false);
  std::vector<Kind> kinds(ids.size());
  Columns hinted;
  for (std::size_t node = 0; node < ids.size(); ++node) {
    if (all_digits(ids[node]) || empty[node] >= 0) continue;
    // A node of several columns may be the total of one of them, as `north/Total` is.
    const bool named = std::ranges::any_of(parts_of(look_of(ids[node]), "/"), is_total);
    if (named) kinds[node] = Kind::ignored;
    if (!named && hints_at_total(ids[node])) hinted.push_back(node);
  }
  const auto parts = [&] { return std::ranges::count(kinds, Kind::part); };
  const Sample sample(first.readings);
  const auto try_out = [&](const Columns& nodes, std::size_t least) {
    for (const std::size_t node : nodes) kinds[node] = Kind::total;
    const bool adds_up = sample.adds_up(kinds, least);
    for (const std::size_t node : nodes) kinds[node] = adds_up ? Kind::ignored : Kind::part;
  };
  // Such as `Total sales`, or `North Total` and `South Total`. `Total Wine` is a shop.
  try_out(hinted, 1);
  // Such as `World`. If another is as large, each only repeats the other.
  if (parts() > 3) {
    const auto [top, next] = sample.largest(kinds);
    if (next.first < 0.99 * top.first) try_out({top.second}, 4);
  }
  if (parts() <= std::ssize(draft.empty_nodes)) return;
  for (std::size_t node = 0; node < ids.size(); ++node) {
    if (kinds[node] != Kind::part && (!draft.wide() || wanted[node] < 0))
      draft.totals.push_back(ids[node]);
  }
}

void leave_out_group_totals(SignalRows& rows, Draft& draft) {
  for (std::size_t key = first_feature; key < rows.keys.size(); ++key) {
    const Texts& texts = rows.keys[key].texts();
    // Groups are few, unlike remarks or the ids of orders.
    if (texts.size() > 1000 || std::ranges::count_if(texts, hints_at_total) != 1) continue;
    const auto code = std::ranges::find_if(texts, hints_at_total) - texts.begin();
    const auto is_part = [&](std::int64_t row) { return rows.keys[key][row] != code; };
    std::vector<std::array<double, 2>> sums(rows.width);
    for (std::int64_t at = 0; at < rows.count * rows.width; ++at) {
      if (!std::isnan(rows.values[at]))
        sums[at % rows.width][is_part(at / rows.width) ? 1 : 0] += rows.values[at];
    }
    // Small groups are often withheld.
    if (std::ranges::none_of(sums, [](auto own) { return std::abs(own[0] / own[1] - 1) < 0.1; }))
      continue;
    const std::string group = shown(texts[code]) + " in column " + shown(rows.keys[key].names);
    draft.note("Left out {} row(s) with {}, which add up the others. --keep-totals adds them too.",
               rows.keep_rows(is_part), group);
  }
  rows.keys.resize(first_feature);
}

void leave_out_total_row(SignalRows& rows, Draft& draft) {
  const std::int64_t last = rows.count - 1;
  std::int64_t most_terms = 0;
  for (std::int64_t column = 0; column < rows.width; ++column) {
    if (std::isnan(rows.value(last, column))) continue;
    double sum = 0;
    std::int64_t terms = 0;
    for (std::int64_t row = 0; row < last; ++row) {
      if (!(std::abs(rows.value(row, column)) > 0)) continue;
      sum += rows.value(row, column);
      ++terms;
    }
    if (!agree(rows.value(last, column), sum)) return;
    most_terms = std::max(most_terms, terms);
  }
  if (most_terms < 3 || draft.sources.layout.keep_totals) return;
  draft.note("Left out line {}, which adds up those above it. --keep-totals keeps it as a step.",
             rows.line(last));
  rows.count = last;
  rows.floats.empty() ? rows.values.resize(last * rows.width)
                      : rows.floats.resize(last * rows.width);
}

}  // namespace halograph
