#include "import/ids.hpp"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <memory>
#include <unordered_map>
#include <utility>

#include <halograph/graph/radix_sort.hpp>

#include "import/numbers.hpp"

namespace halograph {
namespace {

bool is_punctuation(char letter) {
  return std::string_view(" _-.#%/").find(letter) != std::string_view::npos;
}

std::string_view without_unit(std::string_view name) {
  return name.substr(0, name.find_first_of("([", 1));
}

auto rank_of(std::string_view id) {
  const std::string_view value = id.substr(std::min(id.find_first_not_of('0'), id.size()));
  return all_digits(id) ? std::tuple(value.size(), value, id) : std::tuple(SIZE_MAX, id, id);
}

/// As a number that sorts as they do.
std::uint64_t seven_bytes(std::string_view text, std::size_t first) {
  std::uint64_t bytes = 0;
  for (std::size_t i = first; i < first + 7; ++i)
    bytes = bytes << 8U | (i < text.size() ? static_cast<std::uint8_t>(text[i]) : 0U);
  return bytes;
}

using RankKey = std::pair<std::uint64_t, std::size_t>;  ///< Part of an id's rank, and its place.

/// Of keys that are sorted by the first bytes of their ids. Many ids may start alike, as URLs do.
void settle_ties(std::span<RankKey> keys, const Texts& ids, std::size_t sorted_bytes) {
  for (auto first = keys.begin(), end = first; first != keys.end(); first = end) {
    while (end != keys.end() && end->first == first->first) ++end;
    if (end - first < 8 || sorted_bytes > 200 || first->first >> 56U == 254) {
      std::ranges::sort(first, end, {},
                        [&](const RankKey& key) { return rank_of(ids[key.second]); });
      continue;
    }
    for (auto& [bytes, place] : std::span(first, end))
      bytes = seven_bytes(std::get<1>(rank_of(ids[place])), sorted_bytes);
    std::sort(first, end);
    settle_ties({first, end}, ids, sorted_bytes + 7);
  }
}

}  // namespace

std::int32_t Interner::add(std::string_view text) {
  // A small table is cheap to keep so empty that the first slot is nearly always the one.
  if ((texts_.size() < 8192 ? 8 : 2) * texts_.size() >= slots_.size()) {
    --shift_;
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
      if (slot.number >= 0) slots_[slot_of(texts_[slot.number], slot.key)] = slot;
    }
  }
  const Slot slot{key_of(text), static_cast<std::int32_t>(texts_.size())};
  slots_[slot_of(text, slot.key)] = slot;
  texts_.emplace_back(text);
  return slot.number;
}

OrderedIds::OrderedIds(const Texts& given) : positions(given.size()) {
  // The start of a rank, as one number, settles most comparisons.
  std::vector<RankKey> keys(given.size());
  for (std::size_t place = 0; place < given.size(); ++place) {
    const auto [length, value, id] = rank_of(given[place]);
    const std::uint64_t kind = length == SIZE_MAX ? 255 : std::min<std::size_t>(length, 254);
    keys[place] = {kind << 56U | seven_bytes(kind == 254 ? "" : value, 0), place};
  }
  radix_sort(keys, &RankKey::first);
  settle_ties(keys, given, 7);
  for (const auto& [start, place] : keys) {
    if (ids.empty() || ids.back() != given[place]) ids.push_back(given[place]);
    positions[place] = static_cast<std::int32_t>(ids.size() - 1);
  }
}

Texts numbered_ids(std::int64_t count, std::int64_t first) {
  Texts ids;
  ids.reserve(count);
  for (std::int64_t node = 0; node < count; ++node) ids.push_back(std::to_string(first + node));
  return ids;
}

bool are_numbered(const Texts& ids) {
  return !ids.empty() && ids == numbered_ids(std::ssize(ids), ids[0] == "1" ? 1 : 0);
}

Texts by_position(const Texts& labels, const Texts& ids) {
  const OrderedIds ordered(labels);
  return ordered.ids == numbered_ids(std::ssize(ids), 1) ? picked(ids, ordered.positions) : ids;
}

std::string_view trimmed(std::string_view text, const Texts& marks) {
  const auto is_plain = [](signed char letter) { return letter > ' '; };
  if (marks.empty() && !text.empty() && is_plain(text.front()) && is_plain(text.back()))
    return text;
  const auto take_off = [&](std::string_view mark) {
    if (text.starts_with(mark)) text.remove_prefix(mark.size());
    if (text.ends_with(mark)) text.remove_suffix(mark.size());
  };
  for (std::size_t before = 0; std::exchange(before, text.size()) != text.size();) {
    for (const std::string_view space : {" ", "\t", "\u00a0"}) take_off(space);
    std::ranges::for_each(marks, take_off);
  }
  return text;
}

Texts parts_of(std::string_view text, std::string_view marks) {
  Texts parts;
  for (std::size_t at = 0; (at = text.find_first_not_of(marks, at)) < text.size();)
    at += parts.emplace_back(text.substr(at, text.find_first_of(marks, at) - at)).size();
  return parts;
}

std::optional<std::string> mapped_text(std::string_view text, int options) {
  if (std::ranges::all_of(text, [](signed char byte) { return byte > 0; })) {
    std::string ascii(text);
    for (char& letter : ascii)
      letter +=
          (options & UTF8PROC_CASEFOLD) != 0 && letter >= 'A' && letter <= 'Z' ? 'a' - 'A' : 0;
    return ascii;
  }
  utf8proc_uint8_t* bytes = nullptr;
  const auto size = utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                 std::ssize(text), &bytes, static_cast<utf8proc_option_t>(options));
  const std::unique_ptr<void, void (*)(void*)> owner(bytes, std::free);
  if (size == UTF8PROC_ERROR_NOMEM) throw std::bad_alloc();
  return size < 0 ? std::nullopt : std::optional(std::string(bytes, bytes + size));
}

std::string lower_case(std::string_view text) {
  return mapped_text(text, UTF8PROC_CASEFOLD).value_or(std::string(text));
}

std::string look_of(const std::string& id) {
  constexpr int fold = UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE;
  const std::string look = mapped_text(id, fold).value_or(id);
  return look.substr(0, look.find_last_not_of(".,;") + 1);
}

std::string simplified(std::string_view name) {
  std::string simple = lower_case(without_unit(name));
  std::erase_if(simple, is_punctuation);
  return simple;
}

bool is_one_of(std::string_view name, ColumnNames names) {
  return std::ranges::count(names, simplified(name)) > 0;
}

Texts words_of(std::string_view name) {
  name = without_unit(name);
  const auto upper = [&](std::size_t i) { return name[i] >= 'A' && name[i] <= 'Z'; };
  const auto lower = [&](std::size_t i) { return i < name.size() && name[i] >= 'a'; };
  Texts words;
  for (std::size_t start = 0, i = 1; i <= name.size(); ++i) {
    const bool hump = i < name.size() && upper(i) && (lower(i - 1) || lower(i + 1));
    if (i < name.size() && !hump && !is_punctuation(name[i])) continue;
    words.push_back(simplified(name.substr(start, i - start)));
    start = i;
  }
  std::erase(words, "");
  return words;
}

bool is_row_number(std::string_view name) { return is_one_of(name, {"", "unnamed:0", "index"}); }

int id_rank(std::string_view name) {
  if (is_one_of(name, {"nodeid", "sensorid", "stationid", "geoid", "entityid", "siteid", "stopid",
                       "uniqueid"}))
    return 4;
  if (is_one_of(name, {"node", "sensor", "station", "site", "location", "region", "city"}))
    return 2;
  return is_one_of(name, {"id"}) ? 3 : is_one_of(name, {"name"}) ? 1 : 0;
}

Codes match_names(const Texts& names, const Texts& known, bool any_case) {
  Interner exact;
  Codes first;
  for (std::int32_t i = 0; i < std::ssize(known); ++i) {
    if (exact.intern(known[i]) == std::ssize(first)) first.push_back(i);
  }
  Codes positions;
  std::vector<bool> taken(known.size());
  for (const std::string& name : names) {
    const std::int32_t found = exact.find(name);
    positions.push_back(found < 0 ? -1 : first[found]);
    if (positions.back() >= 0) taken[positions.back()] = true;
  }
  if (!any_case || std::count(positions.begin(), positions.end(), -1) == 0) return positions;

  std::unordered_map<std::string, std::array<Codes, 2>> left_over;
  for (std::int32_t i = 0; i < std::ssize(names); ++i) {
    if (positions[i] < 0) left_over[lower_case(names[i])][0].push_back(i);
  }
  for (std::int32_t i = 0; i < std::ssize(known); ++i) {
    if (!taken[i]) left_over[lower_case(known[i])][1].push_back(i);
  }
  for (const auto& [name, sides] : left_over) {
    if (sides[0].size() == 1 && sides[1].size() == 1) positions[sides[0][0]] = sides[1][0];
  }
  return positions;
}

}  // namespace halograph
