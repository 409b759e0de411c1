#include <fmt/format.h>

#include <ostream>

#include <halograph/core/tensor.hpp>

namespace halograph {
namespace {

constexpr std::int64_t shown_at_each_end = 3;

template <class T>
void print_axis(std::string& text, std::span<const T> values, const Shape& shape,
                std::size_t axis) {
  if (axis == shape.size()) {
    text +=
        std::is_integral_v<T> ? fmt::to_string(values[0]) : fmt::format("{:.6g}", 1.0 * values[0]);
    return;
  }
  const std::int64_t count = shape[axis];
  const std::string gap = axis + 1 == shape.size() ? ", " : ",\n" + std::string(axis + 1, ' ');
  text += '[';
  for (std::int64_t i = 0; i < count; ++i) {
    if (i > 0) text += gap;
    if (i == shown_at_each_end && count > 2 * shown_at_each_end + 1) {
      text += "..." + gap;
      i = count - shown_at_each_end;
    }
    const std::size_t each = values.size() / count;
    print_axis(text, values.subspan(i * each, each), shape, axis + 1);
  }
  text += ']';
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
  if (!tensor.defined()) return out << "undefined tensor";
  constexpr std::array names = {"real", "bf16", "int64", "flag"};
  std::string text = fmt::format(
      "{} {}{}\n", names.at(static_cast<int>(tensor.dtype())), to_string(tensor.shape()),
      tensor.is_split() ? ", the part of " + tensor.context().name() : "");
  if (tensor.dtype() == Dtype::int64) {
    print_axis<std::int64_t>(text, tensor.rows_to_vector<std::int64_t>(), tensor.shape(), 0);
  } else {
    print_axis<double>(text, tensor.rows_to_vector<double>(), tensor.shape(), 0);
  }
  return out << text;
}

}  // namespace halograph
