#include "import/input.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <magic.h>
#include <zlib.h>

#include <clocale>

#include "import/memory_file.hpp"
#include "store/bundled.hpp"

namespace halograph {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;
using Advice = std::pair<std::string_view, std::string_view>;

constexpr std::string_view workbook_refusal =
    "this is a spreadsheet workbook: save the sheet as CSV in UTF-8, and give that";
constexpr std::string_view archive_refusal =
    "only one layer of gzip, xz or zip is read, and this is another kind of archive or holds one: "
    "unpack it first";

/// By their first bytes, the formats that libmagic does not know.
constexpr auto known_starts = std::to_array<Advice>(
    {{"ARROW1",
      "this is an Arrow file: convert it with pandas.read_feather(path).to_csv('name.csv')"},
     {"PAR1\x15",
      "this is a Parquet file: convert it with pandas.read_parquet(path).to_csv('name.csv')"},
     {"version https://git-lfs",
      "this is a Git LFS pointer, and not the data: get that with `git lfs pull`"},
     {"\x80\2", pickle_refusal},
     {"\x80\3", pickle_refusal},
     {"\x80\4", pickle_refusal},
     {"\x80\5", pickle_refusal},
     {"(lp0\n", pickle_refusal},
     {"(dp0\n", pickle_refusal},
     {"\xd0\xcf\x11\xe0", workbook_refusal}});

/// By a word of libmagic's description.
constexpr auto known_kinds = std::to_array<Advice>(
    {{"Matlab",
      "this is a MATLAB file: convert it with np.save('name.npy', scipy.io.loadmat(path)[NAME])"},
     {"NetCDF",
      "this is a NetCDF file: convert it with "
      "xarray.open_dataset(path).to_dataframe().to_csv('name.csv')"},
     {"JSON",
      "this is JSON: convert it with pandas.read_json(path).to_csv('name.csv'), adding lines=True "
      "for JSON Lines. Give a dataset of PyTorch Geometric Temporal as --pgt"},
     {"HTML", "this is a web page in HTML, and not the data: download the raw file"},
     {"XML",
      "this is XML. Convert GraphML with networkx.to_pandas_edgelist(networkx.read_graphml(path))"
      ".to_csv('name.csv'), and a table with pandas.read_xml(path).to_csv('name.csv')"},
     {"compressed", archive_refusal},
     {"archive", archive_refusal}});

std::string describe_format(std::string_view start) {
  const std::unique_ptr<magic_set, void (*)(magic_t)> magic(magic_open(MAGIC_NONE), magic_close);
  // A database serves only its own version of the library.
  const fs::path own = bundled_file("magic.mgc");
  const char* kind = magic && magic_load(magic.get(), own.empty() ? nullptr : own.c_str()) == 0
                         ? magic_buffer(magic.get(), start.data(), start.size())
                         : nullptr;
  return kind == nullptr ? "data" : kind;
}

/// This is zlib's, as libarchive does not check gzip's CRC.
auto plain_or_gzip(const fs::path& path) {
  gzFile opened = gzopen(path.c_str(), "rb");
  if (opened == nullptr) {
    throw Error(
        fmt::format("cannot read {}: {}", path.string(), std::generic_category().message(errno)));
  }
  return [path, file = std::shared_ptr<gzFile_s>(opened, gzclose)](std::span<char> out,
                                                                   std::int64_t& position) {
    const int count = gzread(file.get(), out.data(), static_cast<unsigned>(out.size()));
    int status = Z_OK;
    gzerror(file.get(), &status);
    if (status == Z_ERRNO) fail_at(path, 0, "{}", std::generic_category().message(errno));
    if (status != Z_OK) fail_at(path, 0, "the gzip data is damaged or cut short");
    position = gzoffset(file.get());
    return count;
  };
}

class Archive {
 public:
  Archive(fs::path path, bool zip)
      : path_(std::move(path)), handle_(archive_read_new(), archive_read_free) {
    if (!handle_) throw std::bad_alloc();
    if (!fs::is_regular_file(path_))
      fail_at(path_, 0, "xz and zip data cannot come from a pipe: unpack it first");
    if (zip) {
      archive_read_support_format_zip_seekable(handle_.get());
    } else {
      archive_read_support_filter_xz(handle_.get());
      archive_read_support_format_raw(handle_.get());
    }
    if (archive_read_open_filename(handle_.get(), path_.c_str(), 1 << 14) != ARCHIVE_OK) fail();
  }

  /// Moves to the next entry, and returns its name.
  std::optional<std::string> next() {
    // libarchive gives names in this thread's locale, and none that it cannot spell there.
    static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    const locale_t before = uselocale(utf8);
    archive_entry* entry = nullptr;
    const int status = archive_read_next_header(handle_.get(), &entry);
    const bool found = status != ARCHIVE_EOF && status >= ARCHIVE_WARN;
    const char* name = found ? archive_entry_pathname(entry) : nullptr;
    uselocale(before);
    if (status < ARCHIVE_WARN) fail();
    return found ? std::optional(name == nullptr ? "?" : name) : std::nullopt;
  }

  std::size_t operator()(std::span<char> out, std::int64_t& position) const {
    const la_ssize_t count = archive_read_data(handle_.get(), out.data(), out.size());
    if (count < 0) fail();
    position = archive_filter_bytes(handle_.get(), -1);
    return count;
  }

 private:
  [[noreturn]] void fail() const {
    const char* cause = archive_error_string(handle_.get());
    fail_at(path_, 0, "the archive is damaged, cut short or encrypted: {}",
            shown(cause == nullptr ? "no cause given" : cause));
  }

  fs::path path_;
  std::shared_ptr<archive> handle_;
};

Texts list_zip(const fs::path& path) {
  Texts names;
  for (Archive zip(path, true); const auto name = zip.next();) {
    if (name == "[Content_Types].xml" || name == "content.xml" || name->starts_with("xl/"))
      fail_at(path, 0, "{}", workbook_refusal);
    if (name->ends_with("/data.pkl")) fail_at(path, 0, "{}", pickle_refusal);
    if (!name->ends_with('/') && !name->starts_with("__MACOSX/") && !name->ends_with(".DS_Store"))
      names.push_back(*name);
  }
  if (names.empty()) fail_at(path, 0, "the archive holds no file");
  return names;
}

std::string choose_entry(const fs::path& path, const Texts& names, std::string_view ending) {
  // In the PEMS sets' .npz files the signals are named data.
  for (const std::string_view wanted :
       {ending, ending == ".dyna" ? "data.npy"sv : ending, ".csv"sv}) {
    const auto fits = [&](const std::string& name) {
      return wanted[0] == '.' ? lower_case(name).ends_with(wanted) : name == wanted;
    };
    if (std::ranges::count_if(names, fits) == 1) return *std::ranges::find_if(names, fits);
  }
  if (names.size() == 1) return names[0];
  fail_at(path, 0, "the archive holds {}: unpack it, and give the one that is meant", shown(names));
}

}  // namespace

Input::Input(Draft& owner, fs::path file, std::string_view ending)
    : draft(owner), path(std::move(file)) {
  const MemoryFile::Content* held = MemoryFile::find(path);
  memory = std::get_if<MemoryTable>(held);
  if (memory != nullptr) {
    layout.header = memory->names.empty() ? Header::absent : Header::present;
    return;
  }
  if (const auto* bytes = std::get_if<MemoryBytes>(held)) {
    for (const std::string_view piece : *bytes) file_bytes += std::ssize(piece);
    open(stream_of(*bytes));
  } else {
    if (fs::is_regular_file(path)) file_bytes = static_cast<std::int64_t>(fs::file_size(path));
    open(plain_or_gzip(path));
  }
  std::string name = path.filename();
  if (ahead_.starts_with("PK\3\4")) {
    const Texts names = list_zip(path);
    if (std::ranges::count(names, "format.npy") > 0 && !ending.ends_with(".npy")) {
      content = Content::scipy_sparse;
      return;
    }
    name = choose_entry(path, names, ending);
    Archive zip(path, true);
    while (zip.next().value_or(name) != name) {
    }
    open(zip);
  } else if (ahead_.starts_with("\3757zXZ")) {
    Archive xz(path, false);
    xz.next();
    open(xz);
  }
  if (ahead_.starts_with("\x93NUMPY")) content = Content::npy;
  if (ahead_.starts_with("\x89HDF\r\n")) content = Content::hdf5;
  banner = lower_case(ahead_.substr(0, ahead_.find_first_of("\r\n")));
  if (banner.find("%%matrixmarket") <= 3) content = Content::matrix_market;
  if (content == Content::text) refuse_other_formats(lower_case(name), ending == ".json");
}

void Input::open(Stream stream) {
  stream_ = std::move(stream);
  ahead_.clear();
  std::string start;
  append_to(start, 4096);
  ahead_ = std::move(start);
}

void Input::refuse_other_formats(std::string_view name, bool json) const {
  for (const auto& [start, advice] : known_starts) {
    if (ahead_.starts_with(start)) fail_at(path, 0, "{}", advice);
  }
  if (name.ends_with(".pkl") || name.ends_with(".pickle")) fail_at(path, 0, "{}", pickle_refusal);
  const bool binary = ahead_.find('\0') != std::string::npos && layout.encoding.empty();
  const bool marked_up = ahead_.find_first_of(json ? "<" : "<[{") == ahead_.find_first_not_of('\n');
  if (!binary && !marked_up) return;
  // libmagic knows JSON only once it has seen the end.
  const std::string kind = !json && name.ends_with("json") ? "JSON" : describe_format(ahead_);
  for (const auto& [word, advice] : known_kinds) {
    if (kind.find(word) != std::string::npos) fail_at(path, 0, "{}", advice);
  }
  if (!binary || kind == "data" || kind.find("text") != std::string::npos) return;
  fail_at(path, 0,
          "this seems to be {}, which is not read: export the data as CSV. If it is "
          "text, give its --encoding",
          shown(kind));
}

std::size_t Input::append_to(std::string& buffer, std::size_t size) {
  const std::size_t first = buffer.size();
  buffer.resize(first + size);
  std::size_t done = ahead_.copy(&buffer[first], size);
  ahead_.erase(0, done);
  for (std::size_t count = 1; count > 0 && done < size; done += count) {
    count = stream_({&buffer[first + done], size - done}, position_);
    unpacked_ += static_cast<std::int64_t>(count);
  }
  buffer.resize(first + done);
  if (file_bytes > 0) {
    const auto position = static_cast<double>(position_);
    check_expansion(path, position, static_cast<double>(unpacked_));
    report(position / static_cast<double>(file_bytes));
  }
  return done;
}

void Input::report(double fraction) const {
  if (draft.sources.progress && std::this_thread::get_id() == thread_)
    draft.sources.progress(path.filename(), fraction);
}

std::string Input::read_rest() {
  std::string text;
  while (append_to(text, block_bytes) > 0) {
  }
  return text;
}

}  // namespace halograph
