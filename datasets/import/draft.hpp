#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include <halograph/datasets/fresh_table.hpp>
#include <halograph/graph/host_arrays.hpp>
#include <halograph/kernels/error.hpp>

#include "import/ids.hpp"

/// What all readers share: the dataset that they fill, their messages, and their limits.
namespace halograph {

/// A dataset while its files are read.
struct Draft {
  Sources sources;
  /// The steps of a trained model, if the signals are a fresh table for it.
  std::optional<Cadence> expected{};
  Digits digits = Digits::needed;
  Dataset dataset{};
  /// Of a long table, for each sequence: the nodes that have a row in each step, without values.
  /// It lists none where all nodes have a row in every step.
  std::vector<ListedReadings> listed{};
  bool named = true;  ///< Whether a file gave the nodes' ids.
  /// A wide table's columns without any reading, and the nodes that add up others. Both kinds stay
  /// only if the graph has them.
  Texts empty_nodes{};
  Texts totals{};
  char separator = 0;  ///< That of the main table, once it has been read.

  /// Whether the ids are names of columns, whose letter case does not count.
  [[nodiscard]] bool wide() const { return listed.empty() && !dataset.features.empty(); }

  /// Tells the user something. It is said once, even if a table is read twice.
  template <class... Args>
  void note(fmt::format_string<Args...> sentence, Args&&... args) {
    const std::string text = fmt::format(sentence, std::forward<Args>(args)...);
    if (std::ranges::count(dataset.notes, text) == 0) dataset.notes.push_back(text);
  }
  /// The same with `count` in place of the `{}`, unless that is 0.
  void note_count(std::int64_t count, const char* sentence) {
    if (count > 0) note(fmt::runtime(sentence), count);
  }
  /// Names these columns in `sentence`. A model then passes over them in a fresh table, whatever
  /// they hold there.
  void leave_out(const Texts& columns, const char* sentence);
};

/// Throws "FILE, line N: what", or "FILE: what" for line 0.
template <class... Args>
[[noreturn]] void fail_at(const std::filesystem::path& path, std::int64_t line,
                          fmt::format_string<Args...> what, Args&&... args) {
  throw Error(fmt::format("{}{}: {}", path.string(), line > 0 ? fmt::format(", line {}", line) : "",
                          fmt::format(what, std::forward<Args>(args)...)));
}

/// A cell as a message shows it: in quotes, on one line, and cut if it is long.
std::string shown(std::string_view cell);
/// The first 20, with commas between.
std::string shown(const Texts& cells);
/// With the digits that it needs, and none that only come from having been a float.
std::string shown_number(double value);
/// The end of a message about a line that may be no row of the table.
std::string way_to_skip(std::int64_t line);

// Bounds on what a file may claim. docs/data.md states them.
inline constexpr std::int64_t longest_line = std::int64_t{64} << 20U;
inline constexpr std::size_t most_columns = 4'000'000;
inline constexpr std::int64_t most_rows = 2'000'000'000;
inline constexpr std::int64_t most_dense_nodes = 50'000;

/// Makes room for that many in all, and maps its pages at once.
template <class T>
void reserve_mapped(std::vector<T>& values, std::size_t count) {
  values.reserve(count);
  map_pages(values.data(), count * sizeof(T));
}

/// Within the room that was reserved, its pages are mapped at once.
template <class T>
void append(std::vector<T>& values, const auto& more) {
  map_pages(values.data() + values.size(),
            std::min(more.size(), values.capacity() - values.size()) * sizeof(T));
  values.insert(values.end(), more.begin(), more.end());
}

/// Throws if `packed` bytes have given more than real data does.
void check_expansion(const std::filesystem::path& path, double packed, double unpacked);
/// Throws, before anything is allocated, if this process cannot hold `count` things of that size.
void check_memory(const std::filesystem::path& path, double count, double size,
                  std::string_view things, std::string_view way_out);

}  // namespace halograph
