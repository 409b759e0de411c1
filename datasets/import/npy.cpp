#include "import/npy.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <map>

#include "import/ids.hpp"
#include "import/limits.hpp"
#include "import/numbers.hpp"

namespace halograph {
namespace {

/// NumPy's own reader stops at the same length.
constexpr std::size_t longest_header = 10'000;
constexpr double most_values = 1e10;

template <class T>
double decode(const char* bytes) {
  std::array<char, sizeof(T)> own{};
  std::copy_n(bytes, own.size(), own.begin());
  return static_cast<double>(std::bit_cast<T>(own));
}

/// The header is a Python dictionary. This is its text from a key's value on.
std::string_view value_of(std::string_view header, std::string_view key) {
  const std::size_t colon = header.find(':', header.find(key));
  return colon == std::string_view::npos ? "" : trimmed(header.substr(colon + 1));
}

}  // namespace

NpyArray::NpyArray(Input& input) : input_(input) {
  std::string start;
  if (input.append_to(start, 8) < 8 || start[6] < 1 || start[6] > 3) refuse_header();
  input.append_to(start, start[6] == 1 ? 2 : 4);
  std::size_t length = 0;
  for (std::size_t byte = start.size(); byte > 8; --byte)
    length = length << 8U | static_cast<unsigned char>(start[byte - 1]);
  std::string header;
  if (length > longest_header || input.append_to(header, length) < length) refuse_header();
  read_type(value_of(header, "descr"));
  read_shape(value_of(header, "shape"));
  const std::string_view order = value_of(header, "fortran_order");
  by_columns_ = order.starts_with("True");
  if (!by_columns_ && !order.starts_with("False")) refuse_header();
}

void NpyArray::refuse_header() const {
  fail_at(input_.path(), 0, "the .npy header is damaged or cut short");
}

void NpyArray::read_type(std::string_view text) {
  static const std::map<std::string_view, double (*)(const char*)> decoders = {
      {"f2", decode<Eigen::half>},   {"f4", decode<float>},         {"f8", decode<double>},
      {"b1", decode<std::uint8_t>},  {"i1", decode<std::int8_t>},   {"i2", decode<std::int16_t>},
      {"i4", decode<std::int32_t>},  {"i8", decode<std::int64_t>},  {"u1", decode<std::uint8_t>},
      {"u2", decode<std::uint16_t>}, {"u4", decode<std::uint32_t>}, {"u8", decode<std::uint64_t>}};
  if (text.size() < 5) refuse_header();
  if (text[2] == 'O') fail_at(input_.path(), 0, pickle_refusal);
  const auto found = decoders.find(text.substr(2, 2));
  if (found == decoders.end() || text[4] != text[0]) {
    fail_at(input_.path(), 0,
            "the array does not hold plain numbers: save it with np.save(name, "
            "array.astype('float32'))");
  }
  decode_ = found->second;
  floats_ = found->first == "f4";
  element_bytes_ = text[3] - '0';
  swapped_ = text[1] == (std::endian::native == std::endian::little ? '>' : '<');
}

void NpyArray::read_shape(std::string_view text) {
  const std::size_t end = text.find(')');
  if (!text.starts_with('(') || end == std::string_view::npos) refuse_header();
  const std::string_view whole = text.substr(0, end + 1);
  double count = 1;
  for (text = trimmed(text.substr(1, end - 1)); !text.empty();) {
    const std::string_view item = text.substr(0, text.find(','));
    // Python 2 wrote an L after a long number.
    const double extent = plain_number(trimmed(item.substr(0, item.find('L')))).value_or(-1);
    if (!(extent >= 0) || extent != std::floor(extent)) refuse_header();
    count *= std::max(extent, 1.0);
    if (count > most_values)
      fail_at(
          input_.path(), 0,
          fmt::format("the shape {} is more than the limit of 10 billion values", shown(whole)));
    count_ *= shape_.emplace_back(static_cast<std::int64_t>(extent));
    text = trimmed(text.substr(std::min(item.size() + 1, text.size())));
  }
}

std::string NpyArray::describe_shape() const {
  return fmt::format("({})", fmt::join(shape_, ", "));
}

std::vector<double> NpyArray::next() {
  std::vector<double> values(std::min<std::int64_t>(count_ - done_, block_bytes / element_bytes_));
  std::string bytes;
  // An archive's checksum is tested only once a read meets its end.
  input_.append_to(bytes, values.empty() ? 1 : values.size() * element_bytes_);
  if (bytes.size() < values.size() * element_bytes_) {
    fail_at(input_.path(), 0,
            fmt::format("the file is cut short: it claims the shape {}, but holds {} values",
                        describe_shape(), done_ + std::ssize(bytes) / element_bytes_));
  }
  char* element = bytes.data();
  for (double& value : values) {
    if (swapped_) std::reverse(element, element + element_bytes_);
    value = decode_(element);
    element += element_bytes_;
  }
  done_ += std::ssize(values);
  return values;
}

}  // namespace halograph
