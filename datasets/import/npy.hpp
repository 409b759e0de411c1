#pragma once

#include "import/input.hpp"

namespace halograph {

/// An array of plain numbers in NumPy's .npy format. It is read a block at a time, so that a shape
/// which the file only claims is never allocated.
class NpyArray {
 public:
  explicit NpyArray(Input& input);

  [[nodiscard]] const std::vector<std::int64_t>& shape() const { return shape_; }
  /// Such as "(3, 4)".
  [[nodiscard]] std::string describe_shape() const;
  /// Whether the first axis runs fastest.
  [[nodiscard]] bool by_columns() const { return by_columns_; }
  [[nodiscard]] bool holds_floats() const { return floats_; }
  [[nodiscard]] std::int64_t element_bytes() const { return element_bytes_; }

  /// The next values in the file's order, or none at the end. Throws if the file is cut short.
  std::vector<double> next();

 private:
  void read_type(std::string_view text);
  void read_shape(std::string_view text);
  [[noreturn]] void refuse_header() const;

  Input& input_;
  std::vector<std::int64_t> shape_;
  bool by_columns_ = false;
  bool swapped_ = false;
  bool floats_ = false;
  double (*decode_)(const char*) = nullptr;
  std::int64_t element_bytes_ = 0;
  std::int64_t count_ = 1;
  std::int64_t done_ = 0;
};

}  // namespace halograph
