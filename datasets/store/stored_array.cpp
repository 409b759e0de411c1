#include "store/stored_array.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <mutex>

#include <halograph/core/tensor.hpp>

#include "store/boxes.hpp"
#include "store/hdf5_handle.hpp"

// Chunks pass through HDF5 as raw bytes, and their checksums are made here. HDF5's own filter is
// several times slower, and would run inside the lock that all threads share.
namespace halograph {
namespace {

using Extents = Hdf5File::Extents;

constexpr std::int64_t chunk_bytes = 1 << 16;
constexpr std::size_t checksum_bytes = 4;

/// HDF5's Fletcher-32, of an even number of bytes.
std::uint32_t fletcher32(const void* data, std::size_t bytes) {
  static_assert(std::endian::native == std::endian::little);
  constexpr std::size_t lanes = 16;
  constexpr std::size_t most_rounds = 256;  // The lanes' sums of sums then fit in 32 bits.
  constexpr std::uint64_t modulus = 65535;
  const auto* next = static_cast<const char*>(data);
  const auto word = [&](std::size_t index) {
    std::uint16_t value = 0;
    std::memcpy(&value, next + 2 * index, 2);
    return value;
  };
  // 0 stays apart from the modulus, as it does in HDF5.
  const auto reduced = [](std::uint64_t sum) { return sum == 0 ? 0 : (sum - 1) % modulus + 1; };
  std::uint64_t sum = 0;
  std::uint64_t sum_of_sums = 0;
  std::size_t left = bytes / 2;
  while (left >= lanes) {
    const std::size_t rounds = std::min(left / lanes, most_rounds);
    std::array<std::uint32_t, lanes> sums{};
    std::array<std::uint32_t, lanes> sums_of_sums{};
    for (std::size_t round = 0; round < rounds; ++round, next += 2 * lanes) {
#pragma GCC unroll 1
      for (std::size_t lane = 0; lane < lanes; ++lane) {
        sums[lane] += word(lane);
        sums_of_sums[lane] += sums[lane];
      }
    }
    sum_of_sums += rounds * lanes * sum;
    for (std::size_t lane = 0; lane < lanes; ++lane) {
      sum += sums[lane];
      sum_of_sums += lanes * sums_of_sums[lane] - lane * sums[lane];
    }
    sum = reduced(sum);
    sum_of_sums = reduced(sum_of_sums);
    left -= rounds * lanes;
  }
  for (std::size_t index = 0; index < left; ++index) sum_of_sums += sum += word(index);
  // HDF5 adds big-endian words. Modulo 65535 that only swaps the bytes of each sum.
  const auto swapped = [&](std::uint64_t value) {
    return std::uint32_t{std::rotl(static_cast<std::uint16_t>(reduced(value)), 8)};
  };
  return swapped(sum_of_sums) << 16U | swapped(sum);
}

/// Room for a chunk and the checksum that follows it.
template <class T>
std::vector<T> chunk_buffer(std::size_t values) {
  static_assert(sizeof(T) >= checksum_bytes);
  return std::vector<T>(values + 1);
}

/// The shape of the array's chunks, if they hold whole cells of `type` with a checksum and nothing
/// else. Otherwise none.
Extents plain_chunk(const H5::DataSet& array, const H5::DataType& type, const Extents& extents) {
  const H5::DSetCreatPropList storage = array.getCreatePlist();
  if (storage.getLayout() != H5D_CHUNKED || array.getDataType() != type ||
      storage.getNfilters() != 1 ||
      H5Pget_filter2(storage.getId(), 0, nullptr, nullptr, nullptr, 0, nullptr, nullptr) !=
          H5Z_FILTER_FLETCHER32)
    return {};
  std::vector<hsize_t> found(extents.size());
  storage.getChunk(static_cast<int>(found.size()), found.data());
  double bytes = static_cast<double>(type.getSize());
  for (const hsize_t extent : found) bytes *= static_cast<double>(extent);
  if (bytes == 0 || bytes > 16 * chunk_bytes) return {};
  Extents chunk(found.begin(), found.end());
  if (chunk.size() == 3 && chunk[2] != extents[2]) return {};
  chunk.resize(3, 1);
  return chunk;
}

}  // namespace

template <class T>
struct ArrayReader<T>::Open {
  struct Slot {
    std::mutex mutex;
    std::int64_t index = -1;
    std::vector<T> values;
  };

  Hdf5File file;
  std::string name;
  std::size_t axes;
  std::optional<H5::DataSet> array;
  Extents chunk;
  std::array<Slot, 16> slots;

  Open(Hdf5File in, std::string path, std::size_t count)
      : file(std::move(in)), name(std::move(path)), axes(count) {}
  ~Open() {
    const Hdf5Lock lock;
    array.reset();
  }

  /// Any layout that HDF5 knows. Throws for a damaged one.
  void read_through_hdf5(Extents first, Extents count, T* out) const {
    first.resize(axes);
    count.resize(axes);
    file.handle_->guarded(name, [&] {
      const H5::DataSpace part = array->getSpace();
      part.selectHyperslab(H5S_SELECT_SET, sizes(count).data(), sizes(first).data());
      array->read(out, type_of<T>(), space_of(count), part);
    });
  }

  /// False unless the chunk that starts there is whole and has the right checksum.
  bool load(std::int64_t row, std::int64_t column, std::vector<T>& values) const {
    const std::size_t count = chunk[0] * chunk[1] * chunk[2];
    if (values.empty()) values = chunk_buffer<T>(count);
    const std::array<hsize_t, 3> corner{static_cast<hsize_t>(row), static_cast<hsize_t>(column), 0};
    const bool found = file.handle_->guarded(name, [&] {
      hsize_t bytes = 0;
      std::uint32_t skipped_filters = 0;
      const hid_t id = array->getId();
      return H5Dget_chunk_storage_size(id, corner.data(), &bytes) >= 0 &&
             bytes == count * sizeof(T) + checksum_bytes &&
             H5Dread_chunk(id, H5P_DEFAULT, corner.data(), &skipped_filters, values.data()) >= 0;
    });
    if (!found) return false;
    const std::uint32_t checksum = fletcher32(values.data(), count * sizeof(T));
    std::uint32_t stored = 0;
    std::memcpy(&stored, &values[count], checksum_bytes);
    return stored == checksum;
  }
};

template <class T>
ArrayReader<T>::ArrayReader(const Hdf5File& file, const std::string& name, std::size_t axes)
    : open_(std::make_shared<Open>(file, name, axes)) {
  const Extents found = file.extents(name);
  if (found.size() != axes)
    file.reject(fmt::format("{} has {} axes, and not {}", name, found.size(), axes));
  std::ranges::copy(found, extents_.begin());
  file.handle_->guarded(name, [&] {
    open_->chunk =
        plain_chunk(open_->array.emplace(file.handle_->array(name)), type_of<T>(), found);
  });
}

template <class T>
void ArrayReader<T>::read(Range rows, Range columns, T* out) const {
  const std::int64_t cell = extents_[2];
  if (rows.size() == 0 || columns.size() == 0 || cell == 0) return;
  const auto leave_to_hdf5 = [&] {
    open_->read_through_hdf5({rows.begin, columns.begin, 0}, {rows.size(), columns.size(), cell},
                             out);
  };
  if (open_->chunk.empty()) return leave_to_hdf5();
  const std::int64_t height = open_->chunk[0];
  const std::int64_t width = open_->chunk[1];
  const std::int64_t across = (extents_[1] + width - 1) / width;
  for (std::int64_t top = rows.begin / height * height; top < rows.end; top += height) {
    for (std::int64_t left = columns.begin / width * width; left < columns.end; left += width) {
      const std::int64_t index = top / height * across + left / width;
      typename Open::Slot& slot = open_->slots[index % open_->slots.size()];
      const std::lock_guard lock(slot.mutex);
      if (slot.index != index) {
        slot.index = -1;
        if (!open_->load(top, left, slot.values)) return leave_to_hdf5();
        slot.index = index;
      }
      const Range part{std::max(left, columns.begin), std::min(left + width, columns.end)};
      Range own{std::max(top, rows.begin), std::min(top + height, rows.end)};
      std::int64_t length = part.size() * cell;
      if (part.size() == width && width == columns.size()) {
        length *= own.size();
        own.end = own.begin + 1;
      }
      for (std::int64_t row = own.begin; row < own.end; ++row) {
        std::copy_n(
            &slot.values[((row - top) * width + part.begin - left) * cell], length,
            out + ((row - rows.begin) * columns.size() + part.begin - columns.begin) * cell);
      }
    }
  }
}

template <class T>
std::vector<T> ArrayReader<T>::read(Range rows) const {
  std::vector<T> values(rows.size() * extents_[1] * extents_[2]);
  read(rows, {0, extents_[1]}, values.data());
  return values;
}

template <class T>
struct ArrayWriter<T>::Open {
  H5::DataSet array;
  std::vector<T> chunk;
};

template <class T>
ArrayWriter<T>::ArrayWriter(Hdf5File& file, std::string name, Extents row)
    : file_(file), name_(std::move(name)), extents_(std::move(row)) {
  const std::int64_t row_values = std::max<std::int64_t>(element_count(extents_), 1);
  extents_.insert(extents_.begin(), 0);
  chunk_ = extents_;
  // One axis serves many small reads.
  const std::int64_t values = chunk_bytes / sizeof(T) / (extents_.size() == 1 ? 4 : 1);
  chunk_[0] = chunk_steps(row_values, values);
  if (chunk_.size() > 1) {
    const std::int64_t across = (chunk_[0] * row_values + values - 1) / values;
    chunk_[1] = (extents_[1] + across - 1) / across;
  }
  band_ = chunk_[0] * row_values;
}

template <class T>
ArrayWriter<T>::~ArrayWriter() {
  const Hdf5Lock lock;
  open_.reset();
}

template <class T>
void ArrayWriter<T>::append(std::span<const T> values) {
  while (!values.empty()) {
    const std::span<const T> part = values.first(std::min(values.size(), band_ - pending_.size()));
    values = values.subspan(part.size());
    if (part.size() == band_) {
      write_band(part);
    } else {
      pending_.insert(pending_.end(), part.begin(), part.end());
      if (pending_.size() == band_) flush();
    }
  }
}

template <class T>
void ArrayWriter<T>::flush() {
  write_band(pending_);
  pending_.clear();
}

template <class T>
void ArrayWriter<T>::write_band(std::span<const T> values) {
  const std::int64_t row_values = band_ / chunk_[0];
  const std::int64_t rows = std::ssize(values) / row_values;
  const std::int64_t count = element_count(chunk_);
  const std::int64_t width = count / chunk_[0];
  std::array<hsize_t, 3> corner{static_cast<hsize_t>(extents_[0])};
  extents_[0] += rows;
  file_.handle_->guarded(name_, [&] {
    if (open_) return open_->array.extend(sizes(extents_).data());
    std::vector<hsize_t> most = sizes(extents_);
    most[0] = H5S_UNLIMITED;
    const H5::DataSpace space(static_cast<int>(most.size()), sizes(extents_).data(), most.data());
    open_ = std::make_unique<Open>(
        Open{file_.handle_->new_array(name_, type_of<T>(), space, chunk_), chunk_buffer<T>(count)});
  });
  std::vector<T>& chunk = open_->chunk;
  for (std::int64_t left = 0; left < row_values; left += width) {
    const std::int64_t length = std::min(width, row_values - left);
    if (rows * length < count) std::ranges::fill(chunk, 0);
    if (width == row_values) {
      std::ranges::copy(values, chunk.begin());
    } else {
      for (std::int64_t row = 0; row < rows; ++row)
        std::copy_n(&values[row * row_values + left], length, &chunk[row * width]);
      corner[1] = left / width * chunk_[1];
    }
    const std::uint32_t checksum = fletcher32(chunk.data(), count * sizeof(T));
    std::memcpy(&chunk[count], &checksum, checksum_bytes);
    file_.handle_->guarded(name_, [&] {
      if (H5Dwrite_chunk(open_->array.getId(), H5P_DEFAULT, 0, corner.data(),
                         count * sizeof(T) + checksum_bytes, chunk.data()) < 0)
        throw H5::Exception();
    });
  }
}

template <class T>
void ArrayWriter<T>::finish() {
  if (open_) {
    if (!pending_.empty()) flush();
    return;
  }
  // Less than a row of chunks gets chunks of its own size.
  extents_[0] = std::ssize(pending_) / static_cast<std::int64_t>(band_ / chunk_[0]);
  file_.write(name_, pending_, extents_);
}

template class ArrayReader<std::int32_t>;
template class ArrayReader<float>;
template class ArrayReader<double>;
template class ArrayWriter<std::int32_t>;
template class ArrayWriter<float>;
template class ArrayWriter<double>;

}  // namespace halograph
