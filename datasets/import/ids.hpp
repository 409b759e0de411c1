#pragma once

#include <cstring>
#include <optional>
#include <span>
#include <string_view>

#include <halograph/datasets/names.hpp>
#include <halograph/graph/host_arrays.hpp>

/// Users' text: the ids of nodes, and the names of columns.
namespace halograph {

using Texts = std::vector<std::string>;
/// Places in a list of texts or of nodes.
using Codes = std::vector<std::int32_t>;

/// Gives each distinct text a number, in order of first appearance. Every row of a table passes
/// through it, so it has open addressing, and compares a short text as one number.
class Interner {
 public:
  static constexpr std::size_t short_text = 7;

  std::int32_t intern(std::string_view text) {
    const std::int32_t known = find(text);
    return known >= 0 ? known : add(text);
  }
  /// -1 if it is not known.
  [[nodiscard]] std::int32_t find(std::string_view text) const {
    return slots_[slot_of(text, key_of(text))].number;
  }
  /// Whether its table has outgrown the cache, so that `prefetch` pays before a run of searches.
  [[nodiscard]] bool is_large() const { return texts_.size() > 1 << 15; }
  void prefetch(std::string_view text) const {
    __builtin_prefetch(&slots_[start_of(key_of(text))]);
  }
  [[nodiscard]] const Texts& texts() const { return texts_; }

 private:
  struct Slot {
    std::uint64_t key = 0;
    std::int32_t number = -1;
  };
  static constexpr std::uint64_t hashed = std::uint64_t{1} << 63U;

  static std::uint64_t key_of(std::string_view text) {
    if (text.size() > short_text) return std::hash<std::string_view>()(text) | hashed;
    // Loads that may overlap take all of its bytes, where a loop would branch on each length.
    const std::uint64_t size = text.size();
    const auto load = [&]<class T>(T bytes, std::size_t at) {
      std::memcpy(&bytes, &text[at], sizeof(T));
      return std::uint64_t{bytes} << 8 * at;
    };
    if (size >= 4) return size << 56U | load(0U, 0) | load(0U, size - 4);
    const std::uint8_t byte = 0;
    return size == 0 ? 0
                     : size << 56U | load(byte, 0) | load(byte, size / 2) | load(byte, size - 1);
  }
  [[nodiscard]] std::size_t start_of(std::uint64_t key) const {
    constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    return key * golden_ratio >> shift_;
  }
  /// The text's own, or the free one where it belongs.
  [[nodiscard]] std::size_t slot_of(std::string_view text, std::uint64_t key) const {
    for (std::size_t at = start_of(key);; ++at) {
      const Slot& slot = slots_[at &= slots_.size() - 1];
      if (slot.number < 0 || (slot.key == key && (key < hashed || texts_[slot.number] == text)))
        return at;
    }
  }
  std::int32_t add(std::string_view text);

  std::vector<Slot> slots_ = std::vector<Slot>(16);
  unsigned shift_ = 60;
  Texts texts_;
};

/// The order of ids that a file lists in no order of its own: whole numbers by value, then text.
struct OrderedIds {
  explicit OrderedIds(const Texts& given);

  Texts ids;        ///< Each once.
  Codes positions;  ///< Where each of those given went.
};

/// "0", "1" and so on, from `first`.
Texts numbered_ids(std::int64_t count, std::int64_t first = 0);
/// Whether they count up from 0 or from 1.
bool are_numbered(const Texts& ids);
/// `ids` in their own order, or in that of `labels` if those are 1, 2 and so on in some order.
Texts by_position(const Texts& labels, const Texts& ids);

template <class T>
std::vector<T> picked(const std::vector<T>& all, const auto& places) {
  std::vector<T> some;
  some.reserve(places.size());
  map_pages(some.data(), places.size() * sizeof(T));
  for (const auto place : places) some.push_back(all[static_cast<std::size_t>(place)]);
  return some;
}

/// Without spaces around it, nor any of the `marks`.
std::string_view trimmed(std::string_view text, const Texts& marks = {});
/// What lies between any of the `marks`, if that is not empty.
Texts parts_of(std::string_view text, std::string_view marks);
/// By utf8proc's options. Nothing unless it is UTF-8.
std::optional<std::string> mapped_text(std::string_view text, int options);
std::string lower_case(std::string_view text);
/// Without letter case, full-width forms or punctuation at the end.
std::string look_of(const std::string& id);

/// Each as `simplified` gives it.
using ColumnNames = std::initializer_list<std::string_view>;
/// "Sensor ID" becomes "sensorid", and "Distance (km)" becomes "distance".
std::string simplified(std::string_view name);
bool is_one_of(std::string_view name, ColumnNames names);
/// Simplified. `FromStation ID` has three.
Texts words_of(std::string_view name);
/// As pandas and R name the column of their row numbers.
bool is_row_number(std::string_view name);
/// How surely a column of this name holds node ids, from 0 to 4.
int id_rank(std::string_view name);

}  // namespace halograph
