#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cctype>

#include <halograph/datasets/outputs.hpp>

#include "store/destination.hpp"
#include "store/output_lock.hpp"

namespace halograph {
namespace {

namespace fs = std::filesystem;

struct Format {
  const char* name;
  const char* usual_ending;
  std::string_view endings;
};

/// In the order of `OutputKind`.
constexpr std::array<Format, 3> formats = {{{"a CSV table", ".csv", " csv txt "},
                                            {"an HTML page", ".html", " html htm "},
                                            {"an HDF5 file", ".h5", " h5 hdf5 hdf he5 "}}};

/// Any ending that is in no list says nothing, as in `model.v2`.
constexpr std::string_view other_endings =
    " tsv tab psv json jsonl ndjson geojson xml xhtml yaml yml toml md tex rtf doc docx pdf"
    " parquet pq feather arrow ipc orc avro xls xlsx xlsm xlsb ods db sqlite sqlite3 duckdb sql"
    " npy npz mat nc nc4 zarr pkl pickle joblib rds rdata dta sav mtx"
    " pt pth onnx safetensors keras pb tflite gguf png jpg jpeg gif svg webp"
    " gz bz2 xz zst zstd lz4 lzma br zip tar tgz 7z rar ";

bool names_another_format(const fs::path& path, const Format& own) {
  if (!path.has_extension()) return false;
  std::string word = " " + path.extension().string().substr(1) + " ";
  for (char& letter : word)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  const auto lists = [&](std::string_view endings) {
    return endings.find(word) != std::string_view::npos;
  };
  return !lists(own.endings) && (lists(other_endings) || std::any_of(formats.begin(), formats.end(),
                                                                     [&](const Format& format) {
                                                                       return lists(format.endings);
                                                                     }));
}

void require_fitting_name(const Destination& destination, OutputKind kind) {
  const Format& format = formats.at(static_cast<std::size_t>(kind));
  if (destination.is_stream && kind == OutputKind::hdf5)
    destination.refuse("it is not a regular file, which HDF5 needs. Give a name that ends in .h5");
  for (const fs::path& name : {destination.given, destination.file}) {
    if (!names_another_format(name, format)) continue;
    destination.refuse(fmt::format("it would be {}, but {} says otherwise. End the name in {}",
                                   format.name, name.filename().string(), format.usual_ending));
  }
}

void check_without_writing(const Destination& destination, OutputKind kind,
                           const std::vector<fs::path>& inputs) {
  std::error_code missing;
  for (const fs::path& input : inputs) {
    if (fs::is_regular_file(input, missing) && fs::equivalent(destination.file, input, missing))
      destination.refuse("it is also an input");
  }
  require_fitting_name(destination, kind);
  if (destination.descriptor) {
    const int flags = ::fcntl(*destination.descriptor, F_GETFL);
    if (flags < 0 || (flags & O_ACCMODE) == O_RDONLY)
      destination.refuse("it is not open for writing");
  } else if (destination.is_stream) {
    // To open a pipe and close it again would end its reader's input.
    destination.check(::access(destination.file.c_str(), W_OK));
  }
}

}  // namespace

void require_fitting_name(const fs::path& path, OutputKind kind) {
  require_fitting_name(Destination(path), kind);
}

void check_output(const fs::path& path, OutputKind kind, const std::vector<fs::path>& inputs) {
  const Destination destination(path);
  check_without_writing(destination, kind, inputs);
  if (destination.is_stream) return;
  const Temporary probe(destination);
}

bool is_standard_output(const fs::path& path) {
  const Destination destination(path);
  struct stat own {};
  struct stat standard {};
  return destination.is_stream && ::stat(destination.file.c_str(), &own) == 0 &&
         ::fstat(STDOUT_FILENO, &standard) == 0 && own.st_dev == standard.st_dev &&
         own.st_ino == standard.st_ino;
}

OutputClaim::OutputClaim(const fs::path& path, OutputKind kind,
                         const std::vector<fs::path>& inputs) {
  check_output(path, kind, inputs);
  const Destination destination(path);
  if (destination.is_stream) return;
  lock_ = std::make_shared<OutputLock>(destination);
  Temporary::remove_all(destination);
}

}  // namespace halograph
