#include "import/ids.hpp"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <bit>
#include <tuple>
#include <utility>

namespace halograph {
namespace {

constexpr std::uint64_t hashed = std::uint64_t{1} << 63U;

std::uint64_t key_of(std::string_view text) {
  if (text.size() > short_text) return std::hash<std::string_view>()(text) | hashed;
  std::uint64_t key = 1;
  for (const char byte : text) key = key << 8U | static_cast<unsigned char>(byte);
  return key;
}

}  // namespace

std::size_t Interner::slot_of(std::string_view text, std::uint64_t key) const {
  constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
  for (std::size_t at = key * golden_ratio >> (std::countl_zero(slots_.size()) + 1);; ++at) {
    const Slot& slot = slots_[at &= slots_.size() - 1];
    if (slot.number < 0 || (slot.key == key && (key < hashed || texts_[slot.number] == text)))
      return at;
  }
}

void Interner::grow() {
  for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
    if (slot.number >= 0) slots_[slot_of(texts_[slot.number], slot.key)] = slot;
  }
}

std::int32_t Interner::intern(std::string_view text) {
  // A small table is cheap to keep so empty that the first slot is nearly always the one.
  if ((texts_.size() < 8192 ? 8 : 2) * texts_.size() >= slots_.size()) grow();
  const std::uint64_t key = key_of(text);
  Slot& slot = slots_[slot_of(text, key)];
  if (slot.number < 0) {
    texts_.emplace_back(text);
    slot = {key, static_cast<std::int32_t>(texts_.size()) - 1};
  }
  return slot.number;
}

std::int32_t Interner::find(std::string_view text) const {
  return slots_[slot_of(text, key_of(text))].number;
}

OrderedIds::OrderedIds(const std::vector<std::string>& given) : positions(given.size()) {
  std::vector<std::tuple<std::size_t, std::string_view, std::string_view, std::size_t>> keys;
  keys.reserve(given.size());
  for (const std::string_view id : given) {
    const bool digits =
        std::all_of(id.begin(), id.end(), [](char c) { return c >= '0' && c <= '9'; });
    const std::string_view value = id.substr(std::min(id.find_first_not_of('0'), id.size()));
    keys.emplace_back(digits ? value.size() : SIZE_MAX, digits ? value : id, id, keys.size());
  }
  std::sort(keys.begin(), keys.end());
  for (const auto& key : keys) {
    positions[std::get<3>(key)] = static_cast<std::int32_t>(ids.size());
    ids.emplace_back(std::get<2>(key));
  }
}

std::vector<std::string> numbered_ids(std::int64_t count, std::int64_t first) {
  std::vector<std::string> ids;
  ids.reserve(count);
  for (std::int64_t node = 0; node < count; ++node) ids.push_back(std::to_string(first + node));
  return ids;
}

bool are_numbered(const std::vector<std::string>& ids) {
  return !ids.empty() && ids == numbered_ids(std::ssize(ids), ids[0] == "1" ? 1 : 0);
}

std::vector<std::string> by_position(const std::vector<std::string>& labels,
                                     const std::vector<std::string>& ids) {
  const OrderedIds ordered(labels);
  if (ordered.ids != numbered_ids(std::ssize(ids), 1)) return ids;
  std::vector<std::string> placed;
  placed.reserve(ids.size());
  for (const std::int32_t position : ordered.positions) placed.push_back(ids[position]);
  return placed;
}

bool run_one_way(const std::vector<std::int64_t>& values) {
  return std::ranges::is_sorted(values) || std::ranges::is_sorted(values, std::greater());
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view no_break_space = "\u00a0";
  while (!text.empty()) {
    if (text.front() == ' ' || text.front() == '\t') {
      text.remove_prefix(1);
    } else if (text.back() == ' ' || text.back() == '\t') {
      text.remove_suffix(1);
    } else if (text.starts_with(no_break_space)) {
      text.remove_prefix(no_break_space.size());
    } else if (text.ends_with(no_break_space)) {
      text.remove_suffix(no_break_space.size());
    } else {
      break;
    }
  }
  return text;
}

std::string lower_case(std::string_view text) {
  std::string lower;
  while (!text.empty()) {
    utf8proc_int32_t letter = 0;
    const auto length = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                         std::ssize(text), &letter);
    if (length < 1) return lower.append(text);
    std::array<utf8proc_uint8_t, 4> bytes{};
    lower.append(bytes.begin(),
                 bytes.begin() + utf8proc_encode_char(utf8proc_tolower(letter), bytes.data()));
    text.remove_prefix(length);
  }
  return lower;
}

std::vector<std::int32_t> match_names(const std::vector<std::string>& names,
                                      const std::vector<std::string>& known, bool any_case) {
  std::unordered_map<std::string_view, std::int32_t> exact(known.size());
  for (std::int32_t i = 0; i < std::ssize(known); ++i) exact.emplace(known[i], i);
  std::vector<std::int32_t> positions;
  std::vector<bool> taken(known.size());
  for (const std::string& name : names) {
    const auto found = exact.find(name);
    positions.push_back(found == exact.end() ? -1 : found->second);
    if (positions.back() >= 0) taken[positions.back()] = true;
  }
  if (!any_case || std::count(positions.begin(), positions.end(), -1) == 0) return positions;

  std::unordered_map<std::string, std::array<std::vector<std::int32_t>, 2>> left_over;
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
