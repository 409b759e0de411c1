#pragma once

#include <string_view>
#include <unordered_map>

#include <halograph/datasets/names.hpp>

namespace halograph {

/// Up to this many bytes are compared as one number.
inline constexpr std::size_t short_text = 7;

/// Gives each distinct text a number, in order of first appearance.
class Interner {
 public:
  std::int32_t intern(std::string_view text);
  /// -1 if it is not known.
  [[nodiscard]] std::int32_t find(std::string_view text) const;
  [[nodiscard]] const std::vector<std::string>& texts() const { return texts_; }

 private:
  struct Slot {
    std::uint64_t key = 0;  ///< A short text itself, or a long one's hash.
    std::int32_t number = -1;
  };

  /// The text's own, or the free one where it belongs.
  [[nodiscard]] std::size_t slot_of(std::string_view text, std::uint64_t key) const;
  void grow();

  /// Open addressing, since a map's nodes make a long column cost more for each row than a short.
  std::vector<Slot> slots_ = std::vector<Slot>(16);
  std::vector<std::string> texts_;
};

/// A column's distinct texts.
struct DistinctTexts : Interner {
  std::int32_t add(std::string_view text, std::int64_t line) {
    // Sorted rows repeat a text, or go through all in the same order again.
    for (int tries = text.size() > short_text ? 2 : 0; tries > 0; --tries, ++last_) {
      if (last_ < std::ssize(lines) && texts()[last_] == text) return last_;
    }
    last_ = intern(text);
    if (last_ == std::ssize(lines)) lines.push_back(line);
    return last_;
  }

  std::vector<std::int64_t> lines;  ///< Where each first appears. 0 in a file without lines.

 private:
  std::int32_t last_ = 0;
};

/// The order of ids that a file lists in no order of its own: whole numbers by value, then text.
struct OrderedIds {
  explicit OrderedIds(const std::vector<std::string>& given);

  std::vector<std::string> ids;
  std::vector<std::int32_t> positions;  ///< Where each of those given went.
};

/// "0", "1" and so on, from `first`.
std::vector<std::string> numbered_ids(std::int64_t count, std::int64_t first = 0);
/// Whether they count up from 0 or from 1.
bool are_numbered(const std::vector<std::string>& ids);

/// `ids` in their own order, or in that of `labels` if those are 1, 2 and so on in some order.
std::vector<std::string> by_position(const std::vector<std::string>& labels,
                                     const std::vector<std::string>& ids);

bool run_one_way(const std::vector<std::int64_t>& values);

/// Without spaces around it.
std::string_view trimmed(std::string_view text);
std::string lower_case(std::string_view text);

}  // namespace halograph
