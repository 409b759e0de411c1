#pragma once

#include <thread>

#include <halograph/datasets/memory_file.hpp>

#include "import/draft.hpp"

/// From a user's file to its bytes, its text or its array.
namespace halograph {

inline constexpr std::size_t block_bytes = std::size_t{1} << 16U;
inline constexpr std::string_view pickle_refusal =
    "this is a Python pickle, which is not opened because that can run any code. If you trust it, "
    "load it in Python and convert it: np.save('name.npy', array) or frame.to_csv('name.csv')";

enum class Content { text, matrix_market, npy, scipy_sparse, hdf5 };

/// How one of a command's files is written. The flags speak of the *main* file: the signals, or
/// else the events, the trips or the graph.
struct Spelling : TableLayout {
  Spelling(const Draft& draft, const std::filesystem::path& path);

  /// Whether it is another file, which has no flags of its own. Those of the main file then settle
  /// only what it leaves open.
  bool borrowed = false;
};

/// Throws if `--read-as` names a file that is not given, or the main one.
void check_spellings(const Sources& sources);
/// Adds the way to give one file its own flags to a message about that file.
std::string with_way_to_respell(std::string message, const Draft& draft);

/// A user's file, unpacked if it is gzip, xz or zip. What it holds is told by its first bytes.
/// Other formats are refused by name, with the way to convert them.
class Input {
 public:
  /// Of an archive with several files it takes the one whose name ends in `ending`.
  Input(Draft& owner, std::filesystem::path file, std::string_view ending = ".csv");

  Draft& draft;
  std::filesystem::path path;
  Spelling layout{draft, path};
  Content content = Content::text;
  std::string banner;           ///< Its first line, in lower case.
  std::int64_t file_bytes = 0;  ///< 0 for a pipe.
  /// Set if the path names a table in memory. That has no bytes.
  const MemoryTable* memory = nullptr;

  /// Appends `size` bytes, or fewer at the end, and returns how many.
  std::size_t append_to(std::string& buffer, std::size_t size);
  [[nodiscard]] std::string read_rest();
  /// Tells the sources' `progress`, but only on the thread that opened the file.
  void report(double fraction) const;
  /// These bytes cost no memory, so they do not count against the limit on expansion.
  void excuse(std::int64_t bytes) { unpacked_ -= bytes; }

 private:
  /// Gives 0 at the end, and sets how far into the file it has read. Throws for damaged data.
  using Stream = std::function<std::size_t(std::span<char> out, std::int64_t& position)>;

  void open(Stream stream);
  void refuse_other_formats(std::string_view name, bool json) const;

  std::thread::id thread_ = std::this_thread::get_id();
  Stream stream_;
  std::string ahead_;
  std::int64_t position_ = 0;
  std::int64_t unpacked_ = 0;
};

/// A text file as UTF-8, in blocks of whole lines. Each ends in a line feed, which may follow a
/// carriage return. The layout's skipped lines come as empty ones.
class Text {
 public:
  explicit Text(Input& input);

  /// Appends the next block, unless there is none.
  bool append_to(std::string& block);
  [[nodiscard]] bool ended() const { return ended_; }
  /// With its accents composed, since macOS writes them apart from their letters, which would make
  /// two ids of one. Throws unless it is text.
  [[nodiscard]] std::string composed(std::string_view cell, std::int64_t line) const;

 private:
  void read_into(std::string& block);
  void convert(std::string& block);
  void skip_lines(std::string& block, std::size_t first);
  [[noreturn]] void refuse_encoding(std::int64_t line) const;

  Input& input_;
  std::shared_ptr<void> converter_;  ///< Null for UTF-8.
  std::string unconverted_;
  std::string ahead_;
  std::int64_t lines_ = 0;  ///< Counted only if some are skipped.
  bool ended_ = false;
};

/// An array of plain numbers in NumPy's .npy format. It is read a block at a time, so that a shape
/// which the file only claims is never allocated.
class NpyArray {
 public:
  explicit NpyArray(Input& input);

  std::vector<std::int64_t> shape;
  std::string shape_text;   ///< Such as "(3, 4)".
  bool by_columns = false;  ///< Whether the first axis runs fastest.
  bool floats = false;
  std::int64_t element_bytes = 0;

  /// The next values in the file's order, as whole rows of that width, or none at the end. Throws
  /// if the file is cut short.
  std::vector<double> next(std::int64_t width = 1);
  std::vector<double> read_rest();

 private:
  Input& input_;
  bool swapped_ = false;
  double (*decode_)(const char*) = nullptr;
  std::int64_t count_ = 1;
  std::int64_t done_ = 0;
};

}  // namespace halograph
