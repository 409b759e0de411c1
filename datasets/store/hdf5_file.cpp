#include <H5Cpp.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <limits>
#include <optional>
#include <system_error>

#include <halograph/core/tensor.hpp>
#include <halograph/datasets/hdf5_file.hpp>
#include <halograph/datasets/outputs.hpp>

#include "store/hdf5_handle.hpp"

namespace halograph {
namespace {

namespace fs = std::filesystem;

/// Of fixed length, because HDF5 keeps variable-length strings where no checksum covers them.
H5::StrType string_type(std::size_t bytes) {
  H5::StrType type(H5::PredType::C_S1, std::max<std::size_t>(bytes, 1));
  type.setCset(H5T_CSET_UTF8);
  type.setStrpad(H5T_STR_NULLPAD);
  return type;
}

std::vector<std::string> split_at_zeros(const std::vector<std::uint8_t>& bytes) {
  std::vector<std::string> values;
  for (auto first = bytes.begin(); first != bytes.end();) {
    const auto end = std::find(first, bytes.end(), 0);
    if (end == bytes.end()) throw H5::Exception();
    values.emplace_back(first, end);
    first = end + 1;
  }
  return values;
}

/// Halves the longest axis until a chunk is at most 256 KiB.
Hdf5File::Extents chunk_for(const Hdf5File::Extents& extents, std::size_t element_bytes) {
  Hdf5File::Extents chunk = extents;
  while (element_count(chunk) > 1 && element_count(chunk) * element_bytes > (1U << 18U)) {
    std::int64_t& longest = *std::max_element(chunk.begin(), chunk.end());
    longest = (longest + 1) / 2;
  }
  return chunk;
}

std::vector<hsize_t> extents_of(const H5::DataSet& array) {
  const H5::DataSpace space = array.getSpace();
  std::vector<hsize_t> found(space.getSimpleExtentNdims());
  space.getSimpleExtentDims(found.data());
  return found;
}

/// Nothing is compressed, so an array larger than its file is a lie that must not be allocated. It
/// is counted in doubles, because HDF5's own count wraps around. An empty array takes no room, but
/// its other axes still size loops and tables.
bool could_lie_in(const H5::DataSet& array, hsize_t file_bytes) {
  double elements = 1;
  bool empty = false;
  for (const hsize_t extent : extents_of(array)) {
    empty = empty || extent == 0;
    elements *= static_cast<double>(std::max<hsize_t>(extent, 1));
  }
  if (empty) return elements <= std::numeric_limits<std::int32_t>::max();
  return elements * static_cast<double>(array.getDataType().getSize()) <=
         static_cast<double>(file_bytes);
}

/// So that the same content gives the same bytes.
void leave_out_times(const H5::PropList& creation) {
  if (H5Pset_obj_track_times(creation.getId(), false) < 0) throw H5::Exception();
}

/// The group, which is "/" at the top, and the last part.
std::pair<std::string, std::string> split_name(const std::string& name) {
  const std::size_t slash = name.rfind('/');
  if (slash == std::string::npos) return {"/", name};
  return {name.substr(0, slash), name.substr(slash + 1)};
}

}  // namespace

void Hdf5File::Handle::require_written() const {
  if (destination && output && output->fault() != 0)
    destination->refuse(std::generic_category().message(output->fault()));
}

bool Hdf5File::Handle::has(const std::string& name) const {
  const std::string parent = split_name(name).first;
  return name == "/" || (has(parent) && file->nameExists(name));
}

H5::Group Hdf5File::Handle::group(const std::string& name) const {
  if (!output || has(name)) return file->openGroup(name);
  const auto [parent, last] = split_name(name);
  const H5::PropList properties(H5P_GROUP_CREATE);
  leave_out_times(properties);
  const hid_t made =
      H5Gcreate2(group(parent).getId(), last.c_str(), H5P_DEFAULT, properties.getId(), H5P_DEFAULT);
  if (made < 0 || H5Gclose(made) < 0) throw H5::Exception();
  return file->openGroup(name);
}

H5::DataSet Hdf5File::Handle::new_array(const std::string& name, const H5::DataType& type,
                                        const H5::DataSpace& space, const Extents& chunk) const {
  const H5::DSetCreatPropList properties;
  leave_out_times(properties);
  if (!chunk.empty()) {
    properties.setChunk(static_cast<int>(chunk.size()), sizes(chunk).data());
    properties.setFletcher32();
  }
  const auto [parent, last] = split_name(name);
  return group(parent).createDataSet(last, type, space, properties);
}

void Hdf5File::Handle::write(const std::string& name, const H5::DataType& type,
                             const Extents& extents, const void* data) const {
  const bool empty = element_count(extents) == 0;
  const H5::DataSet array = new_array(name, type, space_of(extents),
                                      empty ? Extents() : chunk_for(extents, type.getSize()));
  if (!empty) array.write(data, type);
}

void Hdf5File::Handle::refuse_other_files(const std::string& name) const {
  throw Error(fmt::format("{} is refused: its {} lies in another file", path.string(), name));
}

void Hdf5File::Handle::require_no_external_link() const {
  std::string found;
  const auto visit = [](hid_t /*group*/, const char* name, const H5L_info_t* link, void* out) {
    if (link->type == H5L_TYPE_HARD || link->type == H5L_TYPE_SOFT) return 0;
    *static_cast<std::string*>(out) = name;
    return 1;
  };
  const herr_t status = H5Lvisit(file->getId(), H5_INDEX_NAME, H5_ITER_NATIVE, visit, &found);
  if (status < 0) throw H5::Exception();
  if (status > 0) refuse_other_files(found);
}

H5::DataSet Hdf5File::Handle::array(const std::string& name) const {
  H5::DataSet found = file->openDataSet(name);
  if (lies_in_other_files(found)) refuse_other_files(name);
  if (!could_lie_in(found, file->getFileSize())) throw H5::Exception();
  return found;
}

H5::Attribute Hdf5File::Handle::attribute(const std::string& name) const {
  const auto [parent, last] = split_name(name);
  H5::Attribute found = group(parent).openAttribute(last);
  if (found.getSpace().getSimpleExtentNpoints() != 1) throw H5::Exception();
  return found;
}

H5::Attribute Hdf5File::Handle::new_attribute(const std::string& name,
                                              const H5::DataType& type) const {
  const auto [parent, last] = split_name(name);
  return group(parent).createAttribute(last, type, H5::DataSpace());
}

std::shared_ptr<Hdf5File::Handle> Hdf5File::Handle::open(const fs::path& path) {
  if (fs::is_directory(path))
    throw Error(fmt::format("cannot read {}: it is a folder", path.string()));
  if (!std::ifstream(path)) {
    throw FileUnavailable(
        fmt::format("cannot read {}: {}", path.string(), std::generic_category().message(errno)));
  }
  auto handle = std::make_shared<Handle>();
  handle->path = path;
  handle->guarded("its header", [&] {
    if (H5::H5File::isHdf5(path.c_str())) handle->file.emplace(open_without_locking(path));
  });
  return handle->file ? handle : nullptr;
}

void Hdf5File::require_replaceable(const fs::path& path, const FileFormat& format) {
  std::string found;
  try {
    if (fs::is_regular_file(path)) found = format_of(path);
  } catch (const FileUnavailable& cause) {
    throw FileUnavailable(
        fmt::format("{}. It may hold something else than a {}, so it is not replaced", cause.what(),
                    format.name));
  } catch (const Error&) {
    // A damaged file holds nothing to lose.
    return;
  }
  if (!found.starts_with("halograph ") || found == format.name) return;
  throw Error(
      fmt::format("{} holds a {}, which a {} would replace: choose another name, or delete it",
                  path.string(), found, format.name));
}

void Hdf5File::create(const fs::path& path, const FileFormat& format,
                      const std::function<void(Hdf5File&)>& write) {
  require_fitting_name(path, OutputKind::hdf5);
  require_replaceable(path, format);
  Hdf5File out(std::make_shared<Handle>());
  Handle& handle = *out.handle_;
  handle.path = path;
  const Temporary& temporary = handle.temporary.emplace(handle.destination.emplace(path));
  Hdf5Output& output = handle.output.emplace(temporary.descriptor());
  handle.guarded("its header", [&] {
    const H5::FileAccPropList access;
    output.serve(access);
    const H5::FileCreatPropList properties;
    leave_out_times(properties);
    handle.file.emplace(path.string(), H5F_ACC_TRUNC, properties, access);
  });
  out.set("format", format.name);
  out.set("format_version", format.version);
  write(out);
  handle.guarded("its end", [&] { handle.file->close(); });
  handle.require_written();
  temporary.commit();
}

std::string Hdf5File::format_of(const fs::path& path) {
  const Hdf5File file(Handle::open(path));
  if (!file.handle_) return "";
  const bool ours =
      file.handle_->guarded("its header", [&] { return file.handle_->file->attrExists("format"); });
  return ours ? file.text("format") : "HDF5 file of another program";
}

Hdf5File Hdf5File::open(const fs::path& path, const FileFormat& format) {
  const std::string found = format_of(path);
  if (found != format.name) {
    throw Error(fmt::format("{} is not a {} ({})", path.string(), format.name,
                            found.empty() ? "not an HDF5 file" : "its format: " + found));
  }
  Hdf5File file(Handle::open(path));
  const std::int64_t version = file.number("format_version");
  if (version < 1) file.reject("its format version is not positive");
  if (version > format.version) {
    throw Error(fmt::format("{} has format version {}, but this halograph reads up to {}: upgrade",
                            path.string(), version, format.version));
  }
  file.handle_->guarded("its groups", [&] { file.handle_->require_no_external_link(); });
  return file;
}

void Hdf5File::reject(const std::string& why) const {
  throw Error(fmt::format("{} is damaged: {}", handle_->path.string(), why));
}

template <class T>
void Hdf5File::write(const std::string& name, const std::vector<T>& values, Extents extents) {
  if (extents.empty()) extents = {std::ssize(values)};
  if (element_count(extents) != std::ssize(values)) {
    throw Error(
        fmt::format("{} has {} values for shape {}", name, values.size(), to_string(extents)));
  }
  handle_->guarded(name, [&] { handle_->write(name, type_of<T>(), extents, values.data()); });
}

void Hdf5File::write_strings(const std::string& name, const std::vector<std::string>& values) {
  std::size_t width = 1;
  std::size_t bytes = 0;
  for (const std::string& value : values) {
    width = std::max(width, value.size());
    bytes += value.size() + 1;
  }
  // One long string among many must not make them all long.
  if (width * values.size() > 2 * bytes + (1U << 16U)) {
    std::vector<std::uint8_t> joined;
    joined.reserve(bytes);
    for (const std::string& value : values)
      joined.insert(joined.end(), value.c_str(), value.c_str() + std::strlen(value.c_str()) + 1);
    return write(name, joined);
  }
  std::string padded(width * values.size(), '\0');
  for (std::size_t i = 0; i < values.size(); ++i) values[i].copy(&padded[i * width], width);
  handle_->guarded(
      name, [&] { handle_->write(name, string_type(width), {std::ssize(values)}, padded.data()); });
}

void Hdf5File::set(const std::string& name, std::int64_t value) {
  handle_->guarded(name, [&] {
    const H5::PredType& type = type_of<std::int64_t>();
    handle_->new_attribute(name, type).write(type, &value);
  });
}

void Hdf5File::set(const std::string& name, const std::string& value) {
  handle_->guarded(name, [&] {
    const H5::StrType type = string_type(value.size());
    handle_->new_attribute(name, type).write(type, static_cast<const void*>(value.c_str()));
  });
}

bool Hdf5File::has(const std::string& name) const {
  return handle_->guarded(name, [&] { return handle_->has(name); });
}

Hdf5File::Extents Hdf5File::extents(const std::string& name) const {
  return handle_->guarded(name, [&] {
    const std::vector<hsize_t> found = extents_of(handle_->array(name));
    return Extents(found.begin(), found.end());
  });
}

bool Hdf5File::holds_doubles(const std::string& name) const {
  return handle_->guarded(
      name, [&] { return handle_->array(name).getDataType().getSize() > sizeof(float); });
}

template <class T>
std::vector<T> Hdf5File::read(const std::string& name, const Extents& first,
                              const Extents& count) const {
  const Extents box = count.empty() ? extents(name) : count;
  return handle_->guarded(name, [&] {
    std::vector<T> values(element_count(box));
    if (values.empty()) return values;
    const H5::DataSet array = handle_->array(name);
    const H5::DataSpace part = array.getSpace();
    if (!count.empty())
      part.selectHyperslab(H5S_SELECT_SET, sizes(count).data(), sizes(first).data());
    array.read(values.data(), type_of<T>(), space_of(box), part);
    return values;
  });
}

std::vector<std::string> Hdf5File::read_strings(const std::string& name) const {
  return handle_->guarded(name, [&] {
    const H5::DataSet array = handle_->array(name);
    if (array.getTypeClass() == H5T_INTEGER) return split_at_zeros(read<std::uint8_t>(name));
    const std::size_t width = array.getStrType().getSize();
    std::string padded(width * array.getSpace().getSimpleExtentNpoints(), '\0');
    if (!padded.empty()) array.read(static_cast<void*>(padded.data()), string_type(width));
    std::vector<std::string> values;
    values.reserve(padded.size() / width);
    for (std::size_t start = 0; start < padded.size(); start += width) {
      values.emplace_back(&padded[start], strnlen(&padded[start], width));
    }
    return values;
  });
}

std::int64_t Hdf5File::number(const std::string& name) const {
  return handle_->guarded(name, [&] {
    std::int64_t value = 0;
    handle_->attribute(name).read(type_of<std::int64_t>(), &value);
    return value;
  });
}

std::string Hdf5File::text(const std::string& name) const {
  return handle_->guarded(name, [&] {
    const H5::Attribute attribute = handle_->attribute(name);
    std::string value;
    attribute.read(attribute.getStrType(), value);
    return value.substr(0, value.find('\0'));
  });
}

#define HALOGRAPH_STORED_TYPE(T)                                                     \
  template void Hdf5File::write(const std::string&, const std::vector<T>&, Extents); \
  template std::vector<T> Hdf5File::read(const std::string&, const Extents&, const Extents&) const

HALOGRAPH_STORED_TYPE(std::uint8_t);
HALOGRAPH_STORED_TYPE(std::int32_t);
HALOGRAPH_STORED_TYPE(std::int64_t);
HALOGRAPH_STORED_TYPE(float);
HALOGRAPH_STORED_TYPE(double);

}  // namespace halograph
