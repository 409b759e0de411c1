#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include <halograph/datasets/hdf5_file.hpp>
#include <halograph/datasets/range.hpp>

/// Arrays with a whole number for each sequence, or each of some other list.
namespace halograph {

using Column = std::vector<std::int64_t>;

/// One of zeros is left out.
inline void write_column(Hdf5File& file, const std::string& name, const Column& column) {
  if (std::ranges::any_of(column, [](std::int64_t value) { return value != 0; }))
    file.write(name, column);
}

/// Refuses the file unless it has `count` numbers, which are all within `allowed`.
inline Column read_column(const Hdf5File& file, const std::string& name, std::size_t count,
                          Range allowed = {0, std::numeric_limits<std::int32_t>::max()}) {
  Column column = file.has(name) ? file.read<std::int64_t>(name) : Column(count);
  if (column.size() != count)
    file.reject(fmt::format("{} has {} numbers, and not {}", name, column.size(), count));
  for (const std::int64_t value : column) {
    if (value < allowed.begin || value >= allowed.end)
      file.reject(fmt::format("{} holds {}, which cannot be", name, value));
  }
  return column;
}

/// Deals out an array's rows in order, and refuses the file if they are too few or too many.
class RowDealer {
 public:
  RowDealer(const Hdf5File& file, std::string name, std::int64_t rows)
      : file_(file), name_(std::move(name)), rows_(rows) {}

  /// The next `count` times `width`.
  Range take(std::int64_t count, std::int64_t width = 1) {
    if (count < 0 || width < 0 || (width > 0 && count > (rows_ - next_) / width)) refuse();
    next_ += count * width;
    return {next_ - count * width, next_};
  }
  void require_all_taken() const {
    if (next_ != rows_) refuse();
  }

 private:
  [[noreturn]] void refuse() const { file_.reject(name_ + " does not fit the other arrays"); }

  const Hdf5File& file_;
  std::string name_;
  std::int64_t rows_;
  std::int64_t next_ = 0;
};

/// Returns what `work` does, and refuses the file with the message of an error that it throws.
/// It must not read the file, whose errors name it already.
auto blaming(const Hdf5File& file, const auto& work) {
  try {
    return work();
  } catch (const FileUnavailable&) {
    throw;
  } catch (const Error& fault) {
    file.reject(fault.what());
  }
}

}  // namespace halograph
