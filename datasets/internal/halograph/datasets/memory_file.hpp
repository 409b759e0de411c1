#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <halograph/datasets/calendar.hpp>

/// Tables and bytes in memory, which `prepare` and `load_data_for` read in place of files. They
/// only point to their numbers, which must outlive the reading.
namespace halograph {

template <class T>
struct Strided {
  const T* first = nullptr;
  std::int64_t stride = 1;

  [[nodiscard]] T operator[](std::int64_t row) const { return first[row * stride]; }
};

/// Step numbers or any other whole numbers, or times on the cadence's clock.
struct WholeColumn {
  static constexpr std::int64_t missing = INT64_MIN;

  Strided<std::int64_t> values;
  Cadence cadence = Cadence();
};

/// A code that is no place among the texts is an empty cell.
struct CodedColumn {
  Strided<std::int32_t> codes;
  std::vector<std::string> texts;
};

using MemoryColumn = std::variant<Strided<float>, Strided<double>, WholeColumn, CodedColumn>;

/// It reads as its CSV would, with no guess about the separator or the header. In messages, row 0
/// is on line 2 even if there is no header.
struct MemoryTable {
  std::int64_t rows = 0;
  std::vector<MemoryColumn> columns{};
  std::vector<std::string> names{};  ///< One for each column, or none for a table without a header.
};

/// A file's content, in pieces.
using MemoryBytes = std::vector<std::string_view>;

/// While it lives, the readers that this thread calls find it under its name.
class MemoryFile {
 public:
  using Content = std::variant<MemoryTable, MemoryBytes>;

  MemoryFile(std::filesystem::path name, const Content& content);
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile();

  /// Null if there is none of that name.
  [[nodiscard]] static const Content* find(const std::filesystem::path& name);

 private:
  std::filesystem::path name_;
  const Content& content_;
};

}  // namespace halograph
