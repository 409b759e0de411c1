#pragma once

#include <array>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <halograph/datasets/hdf5_file.hpp>
#include <halograph/datasets/range.hpp>

/// Arrays in an `Hdf5File` that are read or written a part at a time. They have rows, which are
/// the first axis, and may have columns, the second. A *cell* is all that lies on further axes.
namespace halograph {

/// An array that stays open. Any thread may read, and copies share the last few chunks read.
template <class T>
class ArrayReader {
 public:
  /// An array of no rows.
  ArrayReader() = default;
  /// Refuses the file unless the array has that many axes, which are at most three.
  ArrayReader(const Hdf5File& file, const std::string& name, std::size_t axes = 1);

  /// Rows, columns and the size of a cell.
  [[nodiscard]] const std::array<std::int64_t, 3>& extents() const { return extents_; }
  [[nodiscard]] std::int64_t rows() const { return extents_[0]; }

  /// Fills `out` with `[rows.size(), columns.size(), cell]`.
  void read(Range rows, Range columns, T* out) const;
  [[nodiscard]] std::vector<T> read(Range rows) const;

 private:
  struct Open;

  std::array<std::int64_t, 3> extents_{0, 1, 1};
  std::shared_ptr<Open> open_;
};

/// Writes a new array in order, and holds at most a row of chunks.
template <class T>
class ArrayWriter {
 public:
  /// Each row has the shape `row`, so none gives an array of one axis.
  ArrayWriter(Hdf5File& file, std::string name, Hdf5File::Extents row = {});
  ArrayWriter(const ArrayWriter&) = delete;
  ArrayWriter& operator=(const ArrayWriter&) = delete;
  ~ArrayWriter();

  void append(std::span<const T> values);
  void push_back(T value) {
    pending_.push_back(value);
    if (pending_.size() == band_) flush();
  }
  /// Call it once, after whole rows.
  void finish();

 private:
  struct Open;

  void flush();
  void write_band(std::span<const T> values);

  Hdf5File& file_;
  std::string name_;
  Hdf5File::Extents extents_;  ///< Of what has been written.
  Hdf5File::Extents chunk_;
  std::size_t band_ = 0;  ///< The values in a row of chunks.
  std::vector<T> pending_;
  std::unique_ptr<Open> open_;
};

}  // namespace halograph
