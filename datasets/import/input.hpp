#pragma once

#include <halograph/datasets/prepare.hpp>

#include "import/messages.hpp"

namespace halograph {

enum class Content { text, matrix_market, npy, scipy_sparse, hdf5 };

/// A user's file, unpacked if it is gzip, xz or zip. What it holds is told by its first bytes.
/// Other formats are refused by name, with the way to convert them.
class Input {
 public:
  /// Of an archive with several files it takes the one whose name ends in `ending`.
  Input(std::filesystem::path path, const Sources& sources, std::string_view ending = ".csv");

  [[nodiscard]] Content content() const { return content_; }
  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  /// 0 for a pipe.
  [[nodiscard]] std::int64_t file_bytes() const { return file_bytes_; }
  /// Its header and skipped lines are left open, unless this is the signals or the only table.
  [[nodiscard]] const TableLayout& layout() const { return layout_; }

  /// Appends `size` bytes, or fewer at the end, and returns how many.
  std::size_t append_to(std::string& buffer, std::size_t size);
  [[nodiscard]] std::string read_rest();
  /// These bytes cost no memory, so they do not count against the limit on expansion.
  void excuse(std::int64_t bytes) { unpacked_ -= bytes; }

 private:
  /// Gives 0 at the end, and sets how far into the file it has read. Throws for damaged data.
  using Stream = std::function<std::size_t(std::span<char> out, std::int64_t& position)>;

  void open(Stream stream);
  void refuse_other_formats(std::string_view name, bool json) const;

  std::filesystem::path path_;
  TableLayout layout_;
  ReadProgress progress_;
  Stream stream_;
  std::string ahead_;
  Content content_ = Content::text;
  std::int64_t file_bytes_ = 0;
  std::int64_t position_ = 0;
  std::int64_t unpacked_ = 0;
};

inline constexpr std::size_t block_bytes = std::size_t{1} << 16U;

inline constexpr std::string_view pickle_refusal =
    "this is a Python pickle, which is not opened because that can run any code. If you trust it, "
    "load it in Python and convert it: np.save('name.npy', array) or frame.to_csv('name.csv')";

}  // namespace halograph
