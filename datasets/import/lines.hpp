#pragma once

#include "import/input.hpp"

namespace halograph {

/// A text file line by line, with any kind of line end, as UTF-8 with its accents composed.
class Lines {
 public:
  explicit Lines(Input input);

  /// False at the end. The line has no line end, and stays valid until the next call.
  bool next(std::string_view& line);
  /// Of the line read last, from 1.
  [[nodiscard]] std::int64_t number() const { return number_; }
  [[nodiscard]] const std::filesystem::path& path() const { return input_.path(); }
  [[nodiscard]] Input& input() { return input_; }

 private:
  bool refill();
  bool refill_converted();
  [[nodiscard]] std::string_view composed(std::string_view line);
  [[noreturn]] void refuse_encoding(std::int64_t line) const;

  Input input_;
  std::shared_ptr<void> converter_;  ///< Null for UTF-8.
  std::string unconverted_;
  std::string buffer_;
  std::string composed_;
  std::size_t start_ = 0;
  std::int64_t number_ = 0;
  bool after_return_ = false;
};

}  // namespace halograph
