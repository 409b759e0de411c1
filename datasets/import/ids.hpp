#pragma once

#include <string_view>
#include <unordered_map>

#include <halograph/datasets/names.hpp>

namespace halograph {

/// Gives each distinct text a number, in order of first appearance.
class Interner {
 public:
  std::int32_t intern(std::string_view text);
  /// -1 if it is not known.
  [[nodiscard]] std::int32_t find(std::string_view text) const;
  [[nodiscard]] const std::vector<std::string>& texts() const { return texts_; }

 private:
  struct Slot {
    std::uint32_t hash = 0;
    std::int32_t number = -1;
  };

  /// The text's own, or the free one where it belongs.
  [[nodiscard]] std::size_t slot_of(std::string_view text, std::uint32_t hash) const;
  void grow();

  /// Open addressing, since a map's nodes make a long column cost more for each row than a short.
  std::vector<Slot> slots_ = std::vector<Slot>(16);
  std::vector<std::string> texts_;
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

/// Without spaces around it.
std::string_view trimmed(std::string_view text);
std::string lower_case(std::string_view text);

}  // namespace halograph
