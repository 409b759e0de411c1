#include "readers/npy.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <map>

#include "readers/limits.hpp"
#include "readers/numbers.hpp"
#include "readers/signals.hpp"

namespace halograph {
namespace {

/// NumPy's own reader stops at the same length.
constexpr std::size_t longest_header = 10'000;
constexpr double most_values = 1e10;

template <class T>
double decode(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return static_cast<double>(value);
}

double decode_half(const char* bytes) {
  const auto bits = static_cast<unsigned>(decode<std::uint16_t>(bytes));
  const int exponent = static_cast<int>(bits >> 10U & 31U);
  const double fraction = bits & 1023U;
  const double special = fraction == 0 ? HUGE_VAL : std::nan("");
  const double size =
      exponent == 31 ? special
                     : std::ldexp(exponent == 0 ? 2 * fraction : 1024 + fraction, exponent - 25);
  return bits >> 15U == 0 ? size : -size;
}

/// The header is a Python dictionary. This is its text from a key's value on.
std::string_view value_of(std::string_view header, std::string_view key) {
  const std::size_t colon = header.find(':', header.find(key));
  return colon == std::string_view::npos ? "" : trimmed(header.substr(colon + 1));
}

/// `[steps, nodes, features]` from the same with the first axis fastest.
std::vector<float> by_rows(const std::vector<float>& values, std::int64_t steps, std::int64_t nodes,
                           std::int64_t features) {
  std::vector<float> ordered(values.size());
  for (std::int64_t i = 0; i < std::ssize(values); ++i)
    ordered[(i % steps * nodes + i / steps % nodes) * features + i / steps / nodes] = values[i];
  return ordered;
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
      {"f2", decode_half},           {"f4", decode<float>},         {"f8", decode<double>},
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

SignalRows read_signal_array(Input input, const TableLayout& layout, Notes& notes) {
  NpyArray array(input);
  std::vector<std::int64_t> shape = array.shape();
  if (shape.empty() || shape.size() > 3 || std::count(shape.begin(), shape.end(), 0) > 0 ||
      shape[0] > most_rows) {
    fail_at(input.path(), 0,
            fmt::format("signals have the shape (steps, nodes) or (steps, nodes, features), but "
                        "this array has {}",
                        array.describe_shape()));
  }
  shape.resize(3, 1);
  std::vector<float> values;
  for (auto block = array.next(); !block.empty(); block = array.next()) {
    for (const double value : block) values.push_back(static_cast<float>(value));
  }
  if (shape[1] * shape[2] > static_cast<std::int64_t>(most_columns))
    fail_at(input.path(), 0, "a step has more than the limit of 4 million readings");
  if (array.by_columns()) values = by_rows(values, shape[0], shape[1], shape[2]);

  SignalRows rows;
  rows.path = input.path();
  rows.layout = layout;
  rows.named = false;
  rows.node_ids = numbered_ids(shape[1]);
  const std::vector<std::size_t> features =
      select_columns(input.path(), numbered_ids(shape[2]), layout);
  if (features.size() > 1) rows.features.clear();
  for (std::size_t i = 0; features.size() > 1 && i < features.size(); ++i)
    rows.features.push_back(fmt::format("feature{}", features[i]));
  rows.values.reserve(shape[0] * shape[1] * features.size());
  for (std::int64_t cell = 0; cell < shape[0] * shape[1]; ++cell) {
    for (const std::size_t feature : features)
      rows.values.push_back(values[cell * shape[2] + feature]);
  }
  rows.number_rows(shape[0]);
  notes.push_back(fmt::format(
      "Took the shape {} for steps, nodes and features. The nodes are named 0, 1 and so on.",
      array.describe_shape()));
  return rows;
}

}  // namespace halograph
