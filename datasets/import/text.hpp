#pragma once

#include "import/input.hpp"

namespace halograph {

/// A text file in blocks of whole lines, each of which ends in a line feed. The layout's skipped
/// lines come as empty ones.
class Text {
 public:
  Text(Input input, Notes& notes);

  /// Appends the next block, unless there is none.
  bool append_to(std::string& block);
  [[nodiscard]] bool ended() const { return drained_ && ahead_.empty(); }
  [[nodiscard]] Input& input() { return input_; }

 private:
  void refill();
  void convert();
  void skip_lines(std::string& block, std::size_t first);

  Input input_;
  Notes& notes_;
  std::shared_ptr<void> converter_;  ///< Null for UTF-8.
  std::string unconverted_;
  std::string ahead_;
  std::int64_t lines_ = 0;  ///< Counted only if some are skipped.
  bool drained_ = false;
  bool after_return_ = false;
};

[[noreturn]] void refuse_encoding(const Input& input, std::int64_t line);

}  // namespace halograph
