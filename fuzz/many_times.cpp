#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <optional>

#include "harness.hpp"

namespace {

using namespace halograph;

/// A second apart from 10:00 on 31 January 2024, as dates or as Unix times.
std::string usual_rows(bool dated, int first, int end) {
  std::string rows;
  for (int second = first; second < end; ++second) {
    rows += dated ? fmt::format("2024-01-31 10:{:02}:{:02}|1\n", second / 60, second % 60)
                  : fmt::format("{}|1\n", 1'706'695'200 + second);
  }
  return rows;
}

/// Nothing if the table is refused.
std::optional<std::pair<std::int64_t, std::vector<float>>> sums_of(const std::string& table) try {
  const fuzz::File file(table);
  Notes notes;
  const TableLayout layout{.step = "1min",
                           .date_order = DateOrder::day_first,
                           .combine = Combine::sum,
                           .absent = Absent::zero};
  const Sequence series = read_signals(file.path(), layout, std::nullopt, notes).sequences[0];
  return std::pair(series.start, series.readings.read_all());
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace

/// Past a table's first thousand times, most are not parsed as text. The input's lines are times,
/// which must read there as they do near the top.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size == 0) return 0;
  const bool dated = data[0] % 2 == 0;
  std::string own;
  for (const char letter : std::span(data + 1, size - 1)) {
    if (letter < ' ' ? letter != '\n' : letter == '"' || letter == '|') return 0;
    own += letter == '\n' ? "|1\n" : std::string(1, letter);
  }
  own += "|1\n";
  const std::string top = "time|a\n" + usual_rows(dated, 0, 70);
  const std::string rest = usual_rows(dated, 70, 1020);
  if (sums_of(top + own + rest) != sums_of(top + rest + own)) std::abort();
  return 0;
}
