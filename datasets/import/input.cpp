#include "import/input.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "import/ids.hpp"
#include "import/limits.hpp"

namespace halograph {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;

constexpr std::string_view zip_magic = "PK\3\4";
constexpr std::string_view xz_magic =
    "\xfd"
    "7zXZ";
constexpr std::string_view workbook_refusal =
    "this is a spreadsheet workbook: save the sheet as CSV in UTF-8, and give that";

std::size_t choose_entry(const fs::path& path, const std::vector<std::string>& names,
                         std::string_view ending) {
  std::vector<std::size_t> files;
  std::vector<std::string> listed;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const std::string& name = names[i];
    if (name == "[Content_Types].xml" || name == "content.xml" || name.starts_with("xl/"))
      fail_at(path, 0, workbook_refusal);
    if (name.ends_with("/data.pkl")) fail_at(path, 0, pickle_refusal);
    if (name == "format.npy") {
      fail_at(path, 0,
              "this is a sparse matrix of SciPy's: convert it with scipy.io.mmwrite('name.mtx', "
              "scipy.sparse.load_npz(path))");
    }
    if (name.ends_with('/') || name.starts_with("__MACOSX/") || name.ends_with(".DS_Store"))
      continue;
    files.push_back(i);
    listed.push_back(name);
  }
  if (files.size() == 1) return files[0];
  if (files.empty()) fail_at(path, 0, "the archive holds no file");
  // In the PEMS sets' .npz files the signals are named data.
  for (const std::string_view wanted :
       {ending, ending == ".dyna" ? "data.npy"sv : ending, ".csv"sv}) {
    std::vector<std::size_t> fitting = files;
    std::erase_if(fitting, [&](std::size_t i) {
      const std::string name = lower_case(names[i]);
      return wanted[0] == '.' ? !name.ends_with(wanted) : name != wanted;
    });
    if (fitting.size() == 1) return fitting[0];
  }
  fail_at(path, 0,
          fmt::format("the archive holds {}: unpack it, and give the one that is meant",
                      shown(listed)));
}

bool is_pickle(std::string_view start, std::string_view name) {
  if (start.size() > 1 && start[0] == '\x80' && start[1] >= 2 && start[1] <= 5) return true;
  // The two oldest protocols have no mark of their own.
  for (const std::string_view opening :
       {"(lp0\n", "(lp1\n", "(dp0\n", "(dp1\n", "cnumpy.", "cpandas.", "ccopy_reg\n"}) {
    if (start.starts_with(opening)) return true;
  }
  const std::string lower = lower_case(name);
  return lower.ends_with(".pkl") || lower.ends_with(".pickle");
}

}  // namespace

Input::Input(fs::path path, const Sources& sources, std::string_view ending)
    : path_(std::move(path)),
      encoding_(sources.layout.encoding),
      progress_(sources.progress),
      stream_(open_plain(path_)) {
  if (fs::is_regular_file(path_)) file_bytes_ = static_cast<std::int64_t>(fs::file_size(path_));
  look_ahead();
  std::string name = path_.filename();
  if (ahead_.starts_with(zip_magic)) {
    const std::vector<std::string> names = list_zip(path_);
    const std::size_t entry = choose_entry(path_, names, ending);
    name = names[entry];
    stream_ = open_zip(path_, entry);
    look_ahead();
  } else if (ahead_.starts_with(xz_magic)) {
    stream_ = open_xz(path_);
    look_ahead();
  }
  content_ = recognise(name);
}

void Input::look_ahead() {
  ahead_.clear();
  std::string start;
  append_to(start, 512);
  ahead_ = std::move(start);
}

Content Input::recognise(std::string_view name) const {
  std::string_view start = ahead_;
  if (start.starts_with("\x93NUMPY")) return Content::npy;
  if (start.starts_with("\x89HDF\r\n")) return Content::hdf5;
  if (is_pickle(start, name)) fail_at(path_, 0, pickle_refusal);
  if (start.starts_with("\xd0\xcf\x11\xe0")) fail_at(path_, 0, workbook_refusal);
  if (start.starts_with("PAR1\x15")) {
    fail_at(path_, 0,
            "this is a Parquet file: convert it with pandas.read_parquet(path).to_csv('name.csv')");
  }
  const auto holds_at = [&](std::size_t at, std::string_view mark) {
    return start.substr(std::min(at, start.size())).starts_with(mark);
  };
  if (start.starts_with(zip_magic) || start.starts_with(xz_magic) ||
      start.starts_with("\x1f\x8b") || start.starts_with("\x28\xb5\x2f\xfd") ||
      holds_at(4, "1AY&SY") || holds_at(257, "ustar\0"sv) || holds_at(257, "ustar  \0"sv)) {
    fail_at(path_, 0,
            "only one layer of gzip, xz or zip is read, and this is another kind of archive or "
            "holds one: unpack it first");
  }
  if (start.starts_with("\xef\xbb\xbf")) start.remove_prefix(3);
  return lower_case(start.substr(0, 14)) == "%%matrixmarket" ? Content::matrix_market
                                                             : Content::text;
}

std::size_t Input::append_to(std::string& buffer, std::size_t size) {
  const std::size_t first = buffer.size();
  buffer.resize(first + size);
  std::size_t done = ahead_.copy(&buffer[first], size);
  ahead_.erase(0, done);
  while (done < size) {
    const std::size_t count = stream_->read(&buffer[first + done], size - done);
    if (count == 0) break;
    done += count;
    unpacked_ += static_cast<std::int64_t>(count);
  }
  buffer.resize(first + done);
  if (file_bytes_ > 0) {
    const auto position = static_cast<double>(stream_->position());
    check_expansion(path_, position, static_cast<double>(unpacked_));
    if (progress_) progress_(path_.filename(), position / static_cast<double>(file_bytes_));
  }
  return done;
}

}  // namespace halograph
