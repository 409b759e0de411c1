#include <H5Cpp.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <regex>

#include "import/limits.hpp"
#include "import/numbers.hpp"
#include "import/signals.hpp"
#include "store/civil.hpp"
#include "store/hdf5_lock.hpp"

// A DataFrame in pandas' "fixed" layout is a group. `axis0` names its columns and `axis1` is its
// index. The columns of each type form a block: `blockN_values`, named by `blockN_items`.
// Attributes that hold pickles are only ever searched as text.
namespace halograph {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view way_out = "convert it with pandas.read_hdf(path).to_csv('name.csv')";

/// Empty if there is no such text.
std::string text_attribute(const H5::H5Object& object, const char* name) {
  if (!object.attrExists(name)) return "";
  const H5::Attribute attribute = object.openAttribute(name);
  if (attribute.getTypeClass() != H5T_STRING || attribute.getSpace().getSimpleExtentNpoints() != 1)
    return "";
  std::string text;
  attribute.read(attribute.getStrType(), text);
  return text.substr(0, text.find('\0'));
}

/// A link can lead to another file.
bool is_own(const H5::Group& group, const std::string& name) {
  return group.nameExists(name) && group.getLinkInfo(name).type == H5L_TYPE_HARD;
}

void find_frames(const H5::Group& group, const std::string& path, int depth,
                 std::vector<std::string>& found) {
  for (hsize_t i = 0; depth > 0 && i < std::min<hsize_t>(group.getNumObjs(), 100); ++i) {
    const std::string name = group.getObjnameByIdx(i);
    if (!is_own(group, name) || group.childObjType(name) != H5O_TYPE_GROUP) continue;
    const H5::Group child = group.openGroup(name);
    const std::string child_path = fmt::format("{}/{}", path, name);
    if (child.attrExists("pandas_type")) {
      found.push_back(child_path);
    } else {
      find_frames(child, child_path, depth - 1, found);
    }
  }
}

/// A name for `load_zone`, or none for UTC. pandas writes a zone's name, or pickles a bare offset.
std::optional<std::string> zone_named_by(const std::string& tz) {
  if (tz.size() > 500) return std::nullopt;
  static const std::regex utc(R"(^UTC$|\n(_UTC|tzutc)\n)");
  static const std::regex days_and_seconds(R"(\ntimedelta\np\d\n\(I(-1|0)\nI(\d{1,5})\n)");
  static const std::regex minutes(R"(\nFixedOffset\np\d\n\(I(-?\d{1,4})\n)");
  static const std::regex name(R"((?:dateutil/(?:.*zoneinfo/)?)?([\w/+-]+))");
  std::smatch found;
  if (std::regex_search(tz, utc)) return "";
  if (std::regex_match(tz, found, name)) return found.str(1);
  int offset = 0;
  if (std::regex_search(tz, found, days_and_seconds)) {
    offset = std::stoi(found.str(1)) * 1440 + std::stoi(found.str(2)) / 60;
  } else if (std::regex_search(tz, found, minutes)) {
    offset = std::stoi(found.str(1));
  } else {
    return std::nullopt;
  }
  if (offset == 0) return "";
  return fmt::format("{}{:02}:{:02}", offset < 0 ? '-' : '+', std::abs(offset) / 60,
                     std::abs(offset) % 60);
}

class FrameReader {
 public:
  FrameReader(const fs::path& path, const TimeHints& hints)
      : hints_(hints), file_(path.c_str(), H5F_ACC_RDONLY), frame_(open_frame(path)) {
    rows_.path = path;
    rows_.layout = hints.layout;
  }

  SignalRows read(Notes& notes) {
    const H5::DataSet index = array("axis1");
    steps_ = index.getSpace().getSimpleExtentNpoints();
    if (steps_ < 1 || steps_ > most_rows) fail("the frame has no rows, or too many");
    const std::vector<std::string> names = labels(array("axis0"));
    std::vector<std::string> others;
    std::vector<bool> numeric(names.size());
    std::vector<Block> blocks;
    for (int i = 0; frame_.nameExists(fmt::format("block{}_values", i)); ++i) {
      const std::vector<std::string> items = labels(array(fmt::format("block{}_items", i)));
      const H5::DataSet values = array(fmt::format("block{}_values", i));
      const std::string kind = text_attribute(values, "value_type");
      const bool is_index = text_attribute(index, "kind") == "integer" && !rows_.times;
      if (kind.empty() &&
          (values.getTypeClass() == H5T_FLOAT || values.getTypeClass() == H5T_INTEGER)) {
        blocks.push_back({items, values});
        for (const std::int32_t column : match_names(items, names, false)) {
          if (column >= 0) numeric[column] = true;
        }
      } else if (kind.starts_with("datetime64") && items.size() == 1 && is_index) {
        rows_.times = read_datetimes(values, kind);
      } else {
        others.insert(others.end(), items.begin(), items.end());
      }
    }
    if (!others.empty())
      notes.push_back(
          fmt::format("Left out the column(s) {}, which do not hold numbers.", shown(others)));
    if (!rows_.times) read_index(index);

    std::vector<std::string> columns;
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (numeric[i]) columns.push_back(names[i]);
    }
    std::vector<std::size_t> chosen = select_columns(rows_.path, columns, hints_);
    std::sort(chosen.begin(), chosen.end());
    for (const std::size_t column : chosen) rows_.node_ids.push_back(columns[column]);
    const double cells = static_cast<double>(steps_) * static_cast<double>(rows_.width());
    check_expansion(rows_.path, static_cast<double>(file_.getFileSize()), cells);
    check_grid(rows_.path, cells, cells);
    rows_.columns = rows_.node_ids;
    rows_.values = SplitDoubles(steps_ * rows_.width());
    for (const Block& block : blocks) read_block(block);
    rows_.require_finite();
    rows_.number_rows(steps_);
    return std::move(rows_);
  }

 private:
  struct Block {
    std::vector<std::string> items;
    H5::DataSet values;
  };

  [[noreturn]] void fail(std::string_view what) const {
    fail_at(rows_.path, 0, fmt::format("{}: {}", what, way_out));
  }

  [[nodiscard]] H5::Group open_frame(const fs::path& path) const {
    if (text_attribute(file_, "format").starts_with("halograph"))
      fail_at(path, 0, "this is one of halograph's own files, which needs no preparing");
    std::vector<std::string> found;
    find_frames(file_.openGroup("/"), "", 3, found);
    if (found.empty())
      fail_at(path, 0,
              "this HDF5 file was not written by pandas: save its array with np.save, and give "
              "that. Read NetCDF with xarray.open_dataset, and others with h5py");
    if (found.size() > 1)
      fail_at(
          path, 0,
          fmt::format(
              "the file holds {}: convert one with pandas.read_hdf(path, key).to_csv('name.csv')",
              shown(found)));
    H5::Group frame = file_.openGroup(found[0]);
    if (text_attribute(frame, "pandas_type") != "frame" || !frame.nameExists("axis0") ||
        !frame.nameExists("axis1")) {
      fail_at(path, 0,
              fmt::format("only a DataFrame with plain axes in pandas' fixed format is read, since "
                          "the table format keeps its names in a pickle: {}",
                          way_out));
    }
    return frame;
  }

  [[nodiscard]] H5::DataSet array(const std::string& name) const {
    if (!is_own(frame_, name)) fail(fmt::format("the frame has no {}", name));
    H5::DataSet found = frame_.openDataSet(name);
    if (!found.getCreatePlist().allFiltersAvail()) fail("its compression is not zlib");
    if (lies_in_other_files(found)) fail("its values lie in other files");
    const auto count =
        static_cast<double>(static_cast<hsize_t>(found.getSpace().getSimpleExtentNpoints()));
    check_expansion(rows_.path, static_cast<double>(file_.getFileSize()),
                    count * static_cast<double>(found.getDataType().getSize()));
    return found;
  }

  template <class T>
  [[nodiscard]] static std::vector<T> numbers(const H5::DataSet& array, const H5::PredType& type) {
    std::vector<T> values(array.getSpace().getSimpleExtentNpoints());
    if (!values.empty()) array.read(values.data(), type);
    return values;
  }

  [[nodiscard]] std::vector<std::string> labels(const H5::DataSet& array) const {
    const std::string kind = text_attribute(array, "kind");
    std::vector<std::string> texts;
    if (kind == "integer" && text_attribute(array, "index_class").empty()) {
      for (const std::int64_t value : numbers<std::int64_t>(array, H5::PredType::NATIVE_INT64))
        texts.push_back(std::to_string(value));
    } else if (kind == "float") {
      for (const double value : numbers<double>(array, H5::PredType::NATIVE_DOUBLE))
        texts.push_back(fmt::to_string(value));
    } else if (kind == "string" && array.getTypeClass() == H5T_STRING &&
               !array.getStrType().isVariableStr()) {
      const std::size_t width = array.getStrType().getSize();
      std::string padded(width * array.getSpace().getSimpleExtentNpoints(), '\0');
      array.read(static_cast<void*>(padded.data()), array.getStrType());
      for (std::size_t start = 0; start < padded.size(); start += width)
        texts.emplace_back(&padded[start], strnlen(&padded[start], width));
    } else {
      fail("its columns' names or its index are not text, numbers or times");
    }
    return texts;
  }

  /// Before pandas 2 the unit was always nanoseconds, and went unsaid.
  [[nodiscard]] Times read_datetimes(const H5::DataSet& array, std::string_view kind) const {
    Times times{array.attrExists("tz") ? Clock::utc : Clock::local,
                numbers<std::int64_t>(array, H5::PredType::NATIVE_INT64),
                std::vector<std::int64_t>(steps_)};
    if (std::ssize(times.values) != steps_) fail("its times do not fit its rows");
    if (times.clock == Clock::utc && hints_.layout.time_zone.empty()) {
      const auto zone = zone_named_by(text_attribute(array, "tz"));
      // A trained model brings its own zone.
      if (!zone && hints_.clock != Clock::utc)
        fail_at(rows_.path, 0, "the frame's time zone cannot be read: give it as --time-zone");
      times.zone = zone.value_or("");
    }
    const std::int64_t unit = kind.ends_with("[s]")    ? microseconds_a_second
                              : kind.ends_with("[ms]") ? 1000
                                                       : 1;
    const bool nanoseconds = kind == "datetime64" || kind.ends_with("[ns]");
    for (std::int64_t& time : times.values) {
      if (time == INT64_MIN || (!nanoseconds && std::abs(time) > 200'000'000'000'000'000 / unit)) {
        fail_at(
            rows_.path, 0,
            fmt::format("row {} has no time, or one out of range", &time - times.values.data()));
      }
      time = nanoseconds ? floor_div(time, 1000) : time * unit;
    }
    return times;
  }

  void read_index(const H5::DataSet& index) {
    const std::string kind = text_attribute(index, "kind");
    if (kind.starts_with("datetime64")) {
      rows_.times = read_datetimes(index, kind);
      return;
    }
    const std::vector<std::string> cells = labels(index);
    if (cells == numbered_ids(steps_)) return;
    TimeColumn column{rows_.path, {text_attribute(index, "name")}};
    std::vector<std::int32_t> places;
    places.reserve(cells.size());
    for (const std::string& cell : cells) places.push_back(column.cells.add(cell, 0));
    const Times distinct = column.resolve(hints_);
    Times& times =
        rows_.times.emplace(Times{distinct.clock, {}, std::vector<std::int64_t>(steps_)});
    for (const std::int32_t place : places) {
      times.values.push_back(distinct.values[place]);
      if (!distinct.written.empty()) times.written.push_back(distinct.written[place]);
    }
  }

  void read_block(const Block& block) {
    const H5::DataSpace space = block.values.getSpace();
    std::array<hsize_t, 2> shape{};
    if (space.getSimpleExtentNdims() == 2) space.getSimpleExtentDims(shape.data());
    std::uint8_t transposed = 0;
    if (block.values.attrExists("transposed")) {
      const H5::Attribute flag = block.values.openAttribute("transposed");
      if (flag.getInMemDataSize() == 1) flag.read(flag.getDataType(), &transposed);
    }
    const std::size_t width = block.items.size();
    const auto steps = static_cast<hsize_t>(steps_);
    if (shape[transposed != 0 ? 0 : 1] != steps || shape[transposed != 0 ? 1 : 0] != width)
      fail("its values do not fit its axes");
    const bool floats =
        block.values.getTypeClass() == H5T_FLOAT && block.values.getDataType().getSize() == 4;
    const std::vector<std::int32_t> columns = match_names(block.items, rows_.node_ids, false);
    // A part at a time, since all of it as doubles would take twice the room of the readings.
    const hsize_t most = (hsize_t{1} << 20U) / std::max<hsize_t>(width, 1) + 1;
    std::vector<double> values;
    std::vector<double> row(rows_.width());
    for (hsize_t first = 0; width > 0 && first < steps; first += most) {
      const hsize_t count = std::min(most, steps - first);
      using Pair = std::array<hsize_t, 2>;
      const Pair start = transposed != 0 ? Pair{first, 0} : Pair{0, first};
      const Pair extents = transposed != 0 ? Pair{count, width} : Pair{width, count};
      space.selectHyperslab(H5S_SELECT_SET, extents.data(), start.data());
      values.resize(count * width);
      block.values.read(values.data(), H5::PredType::NATIVE_DOUBLE,
                        H5::DataSpace(2, extents.data()), space);
      blank_missing(values, hints_.layout, floats);
      for (std::size_t step = 0; step < count; ++step) {
        rows_.values.copy((first + step) * row.size(), row);
        for (std::size_t item = 0; item < width; ++item) {
          if (columns[item] < 0) continue;
          row[columns[item]] = values[transposed != 0 ? step * width + item : item * count + step];
        }
        rows_.values.write((first + step) * row.size(), row);
      }
    }
  }

  const TimeHints& hints_;
  H5::H5File file_;
  H5::Group frame_;
  SignalRows rows_;
  std::int64_t steps_ = 0;
};

}  // namespace

SignalRows read_pandas_frame(const fs::path& path, const TimeHints& hints, Notes& notes) {
  const Hdf5Lock lock;
  try {
    if (!fs::is_regular_file(path) || !H5::H5File::isHdf5(path.c_str()))
      fail_at(path, 0, "an HDF5 file cannot be read from an archive or a pipe: unpack it first");
    return FrameReader(path, hints).read(notes);
  } catch (const H5::Exception&) {
    fail_at(path, 0, "the HDF5 file is damaged or cut short");
  }
}

}  // namespace halograph
