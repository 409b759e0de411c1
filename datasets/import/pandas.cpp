#include <H5Cpp.h>

#include <cstring>
#include <regex>

#include "import/signals.hpp"
#include "store/civil.hpp"
#include "store/hdf5_lock.hpp"

// A DataFrame in pandas' "fixed" layout is a group. `axis0` names its columns and `axis1` is its
// index. The columns of each type form a block: `blockN_values`, named by `blockN_items`.
// Attributes that hold pickles are only ever searched as text.
namespace halograph {
namespace {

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

void find_frames(const H5::Group& group, const std::string& path, int depth, Texts& found) {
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

template <class T>
std::vector<T> numbers_in(const H5::DataSet& array, const H5::PredType& type) {
  std::vector<T> values(array.getSpace().getSimpleExtentNpoints());
  if (!values.empty()) array.read(values.data(), type);
  return values;
}

struct FrameReader {
  struct Block {
    Texts items;
    H5::DataSet values;
  };

  Draft& draft;
  const TimeHints& hints;
  SignalRows& rows;
  H5::H5File file{rows.path.c_str(), H5F_ACC_RDONLY};
  H5::Group frame = open_frame();

  void read() {
    const H5::DataSet index = array("axis1");
    rows.count = index.getSpace().getSimpleExtentNpoints();
    if (rows.count < 1 || rows.count > most_rows) fail("the frame has no rows, or too many");
    Texts others;
    Interner numeric;
    std::vector<Block> blocks;
    for (int i = 0; frame.nameExists(fmt::format("block{}_values", i)); ++i) {
      const Block block{labels(array(fmt::format("block{}_items", i))),
                        array(fmt::format("block{}_values", i))};
      const std::string kind = text_attribute(block.values, "value_type");
      const H5T_class_t type = block.values.getTypeClass();
      if (kind.empty() && (type == H5T_FLOAT || type == H5T_INTEGER)) {
        for (const std::string& item : blocks.emplace_back(block).items) numeric.intern(item);
      } else if (kind.starts_with("datetime64") && block.items.size() == 1 && !rows.times &&
                 text_attribute(index, "kind") == "integer") {
        read_datetimes(block.values, kind);
      } else {
        others.insert(others.end(), block.items.begin(), block.items.end());
      }
    }
    if (!others.empty())
      draft.note("Left out the column(s) {}, which do not hold numbers.", shown(others));
    if (!rows.times) read_index(index);

    Texts names = labels(array("axis0"));
    std::erase_if(names, [&](const std::string& name) { return numeric.find(name) < 0; });
    Columns chosen = select_columns(draft, names);
    std::ranges::sort(chosen);
    rows.columns = rows.node_ids = picked(names, chosen);
    rows.width = std::ssize(chosen);
    const auto cells = static_cast<double>(rows.count * rows.width);
    check_expansion(rows.path, static_cast<double>(file.getFileSize()), cells);
    check_memory(rows.path, cells, sizeof(double), "readings", "give fewer --value-columns");
    rows.values.reserve(rows.count * rows.width);
    // A part at a time, since all of it as doubles would take twice the room of the readings.
    const std::int64_t most = (std::int64_t{1} << 20U) / std::ssize(names) + 1;
    for (std::int64_t first = 0; first < rows.count; first += most) {
      std::vector<double> part(std::min(most, rows.count - first) * rows.width, std::nan(""));
      for (const Block& block : blocks) read_block(block, first, part);
      rows.add(part, {}, draft.digits);
    }
  }

  [[noreturn]] void fail(std::string_view what) const {
    fail_at(rows.path, 0, "{}: convert it with pandas.read_hdf(path).to_csv('name.csv')", what);
  }

  [[nodiscard]] H5::Group open_frame() const {
    if (text_attribute(file, "format").starts_with("halograph"))
      fail_at(rows.path, 0, "this is one of halograph's own files, which needs no preparing");
    Texts found;
    find_frames(file.openGroup("/"), "", 3, found);
    if (found.empty())
      fail_at(rows.path, 0,
              "this HDF5 file was not written by pandas: save its array with np.save, and give "
              "that. Read NetCDF with xarray.open_dataset, and others with h5py");
    if (found.size() > 1) fail("the file holds " + shown(found) + ", and one is needed as the key");
    H5::Group only = file.openGroup(found[0]);
    if (text_attribute(only, "pandas_type") != "frame" || !only.nameExists("axis0") ||
        !only.nameExists("axis1"))
      fail(
          "only a DataFrame with plain axes in pandas' fixed format is read, since the table "
          "format keeps its names in a pickle");
    return only;
  }

  [[nodiscard]] H5::DataSet array(const std::string& name) const {
    if (!is_own(frame, name)) fail("the frame has no " + name);
    H5::DataSet found = frame.openDataSet(name);
    if (!found.getCreatePlist().allFiltersAvail()) fail("its compression is not zlib");
    if (lies_in_other_files(found)) fail("its values lie in other files");
    const auto count = static_cast<hsize_t>(found.getSpace().getSimpleExtentNpoints());
    check_expansion(
        rows.path, static_cast<double>(file.getFileSize()),
        static_cast<double>(count) * static_cast<double>(found.getDataType().getSize()));
    return found;
  }

  [[nodiscard]] Texts labels(const H5::DataSet& array) const {
    const std::string kind = text_attribute(array, "kind");
    Texts texts;
    if (kind == "integer" && text_attribute(array, "index_class").empty()) {
      for (const std::int64_t value : numbers_in<std::int64_t>(array, H5::PredType::NATIVE_INT64))
        texts.push_back(std::to_string(value));
    } else if (kind == "float") {
      for (const double value : numbers_in<double>(array, H5::PredType::NATIVE_DOUBLE))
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
  void read_datetimes(const H5::DataSet& array, std::string_view kind) const {
    Times& times =
        rows.times.emplace(Times{rows.path, array.attrExists("tz") ? Clock::utc : Clock::local,
                                 numbers_in<std::int64_t>(array, H5::PredType::NATIVE_INT64),
                                 std::vector<std::int64_t>(rows.count)});
    if (std::ssize(times.values) != rows.count) fail("its times do not fit its rows");
    if (times.clock == Clock::utc && hints.layout.time_zone.empty()) {
      const auto zone = zone_named_by(text_attribute(array, "tz"));
      // A trained model brings its own zone.
      if (!zone && !hints.expects(Clock::utc))
        fail_at(rows.path, 0, "the frame's time zone cannot be read: give it as --time-zone");
      times.zone = zone.value_or("");
    }
    const std::int64_t unit = kind.ends_with("[s]")    ? microseconds_a_second
                              : kind.ends_with("[ms]") ? 1000
                                                       : 1;
    const bool nanoseconds = kind == "datetime64" || kind.ends_with("[ns]");
    for (std::int64_t& time : times.values) {
      if (time == INT64_MIN || (!nanoseconds && std::abs(time) > 200'000'000'000'000'000 / unit))
        fail_at(rows.path, 0, "row {} has no time, or one out of range",
                &time - times.values.data());
      time = nanoseconds ? floor_div(time, 1000) : time * unit;
    }
  }

  void read_index(const H5::DataSet& index) const {
    const std::string kind = text_attribute(index, "kind");
    if (kind.starts_with("datetime64")) return read_datetimes(index, kind);
    const Texts cells = labels(index);
    if (cells == numbered_ids(rows.count)) return;
    TextColumn& column = rows[Role::time] = {.names = {text_attribute(index, "name")}};
    for (const std::string& cell : cells) column.codes.push_back(column.add(cell, 0));
    rows.times = read_times(rows.path, column, hints);
  }

  /// Fills the block's columns of `part`, whose rows start at `first`.
  void read_block(const Block& block, hsize_t first, std::span<double> part) const {
    using Pair = std::array<hsize_t, 2>;
    const H5::DataSpace space = block.values.getSpace();
    Pair shape{};
    if (space.getSimpleExtentNdims() == 2) space.getSimpleExtentDims(shape.data());
    std::uint8_t transposed = 0;
    if (block.values.attrExists("transposed")) {
      const H5::Attribute flag = block.values.openAttribute("transposed");
      if (flag.getInMemDataSize() == 1) flag.read(flag.getDataType(), &transposed);
    }
    const auto pair = [&](hsize_t step, hsize_t item) {
      return transposed != 0 ? Pair{step, item} : Pair{item, step};
    };
    const hsize_t width = block.items.size();
    const hsize_t count = part.size() / rows.width;
    if (shape != pair(rows.count, width)) fail("its values do not fit its axes");
    if (width == 0) return;
    space.selectHyperslab(H5S_SELECT_SET, pair(count, width).data(), pair(first, 0).data());
    std::vector<double> values(count * width);
    block.values.read(values.data(), H5::PredType::NATIVE_DOUBLE,
                      H5::DataSpace(2, pair(count, width).data()), space);
    blank_missing(
        values, hints.layout,
        block.values.getTypeClass() == H5T_FLOAT && block.values.getDataType().getSize() == 4);
    const Codes columns = match_names(block.items, rows.node_ids, false);
    for (std::size_t i = 0; i < values.size(); ++i) {
      const auto [step, item] =
          transposed != 0 ? Pair{i / width, i % width} : Pair{i % count, i / count};
      if (columns[item] >= 0) part[step * rows.width + columns[item]] = values[i];
    }
  }
};

}  // namespace

void read_pandas_frame(Draft& draft, const TimeHints& hints, SignalRows& rows) {
  const Hdf5Lock lock;
  try {
    if (!std::filesystem::is_regular_file(rows.path) || !H5::H5File::isHdf5(rows.path.c_str()))
      fail_at(rows.path, 0,
              "an HDF5 file cannot be read from an archive or a pipe: unpack it first");
    FrameReader{draft, hints, rows}.read();
  } catch (const H5::Exception&) {
    fail_at(rows.path, 0, "the HDF5 file is damaged or cut short");
  }
}

}  // namespace halograph
