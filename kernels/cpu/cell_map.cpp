#include "cell_arithmetic.hpp"
#include "cpu/arithmetic.hpp"
#include "cpu/storage.hpp"

namespace halograph::kernels::cpu {
namespace {

constexpr int cell_lanes = 16;

template <class T>
struct Lanes {
  using Array = Eigen::Array<T, cell_lanes, 1>;
  Array at;

  HALOGRAPH_ANYWHERE explicit Lanes(int value) : at(Array::Constant(static_cast<T>(value))) {}
  template <class Expression>
  HALOGRAPH_ANYWHERE Lanes(const Eigen::ArrayBase<Expression>& values) : at(values) {}
  HALOGRAPH_ANYWHERE Lanes operator+(const Lanes& other) const { return at + other.at; }
  HALOGRAPH_ANYWHERE Lanes operator-(const Lanes& other) const { return at - other.at; }
  HALOGRAPH_ANYWHERE Lanes operator*(const Lanes& other) const { return at * other.at; }
};

/// The `At` of cell_arithmetic.hpp. A run that is not `Whole` is padded, so that an element's
/// rounding does not depend on where it lies.
template <class T, class Stored, bool Whole>
struct Piece {
  using Value = Lanes<T>;
  std::int64_t row;
  std::int64_t node;
  int channel;
  int hidden;
  std::int64_t first = row * hidden + channel;

  static Value logistic(const Value& x) { return T(1) / (T(1) + (-x.at).exp()); }
  static Value tanh(const Value& x) { return x.at.tanh(); }
  [[nodiscard]] bool present(const Real* flags) const {
    return flags == nullptr || reinterpret_cast<const T*>(flags)[node] != 0;
  }
  [[nodiscard]] Piece in_rows(std::int64_t stride, int column) const {
    return {row, node, channel, hidden, row * stride + column + channel};
  }
  [[nodiscard]] Piece in_gate(std::int32_t stride) const { return in_rows(stride, 0); }

  template <class Array>
  using Element = std::conditional_t<std::is_same_v<Array, Real>, T, Stored>;
  [[nodiscard]] int count() const {
    return Whole ? cell_lanes : std::min(cell_lanes, hidden - channel);
  }

  template <class Array>
  HALOGRAPH_ANYWHERE Value load(const Array* array) const {
    const auto* from = reinterpret_cast<const Element<Array>*>(array) + first;
    Value value(0);
    if constexpr (Whole) value.at = Value::Array::Map(from);
    for (int i = 0; !Whole && i < count(); ++i) value.at[i] = static_cast<T>(from[i]);
    return value;
  }
  template <class Array>
  HALOGRAPH_ANYWHERE void store(Array* array, const Value& value) const {
    auto* to = reinterpret_cast<Element<Array>*>(array) + first;
    if constexpr (Whole) Value::Array::Map(to) = value.at;
    for (int i = 0; !Whole && i < count(); ++i) to[i] = static_cast<Element<Array>>(value.at[i]);
  }
  void add_over_rows(Real* sums, const std::array<Value, 3>& values) const {
    Piece own = *this;
    own.first = row / CellMap::rows_together * 3 * hidden + channel;
    for (const Value& value : values) {
      own.store(sums, own.load(sums) + value);
      own.first += hidden;
    }
  }
};

template <class T, class Stored, Stage Kind>
void apply_to_row(const CellMap& op, std::int64_t row) {
  const std::int64_t node = row / op.batch;
  int channel = 0;
  if constexpr (std::is_same_v<T, Stored>) {
    for (; channel + cell_lanes <= op.hidden; channel += cell_lanes)
      apply_stage<Kind>(op, Piece<T, T, true>{row, node, channel, op.hidden});
  }
  for (; channel < op.hidden; channel += cell_lanes)
    apply_stage<Kind>(op, Piece<T, Stored, false>{row, node, channel, op.hidden});
}

}  // namespace

template <class T>
void Arithmetic<T>::operator()(const CellMap& op) const {
  // Rows that are summed together go to one thread.
  const std::int64_t grain =
      CellMap::rows_together * grain_for(4 * op.hidden * CellMap::rows_together);
  with_storage<T>(op.bf16, [&]<class Stored>(Stored) {
    select_stage(op.stage, [&](auto kind) {
      in_parallel(threads, op.rows(), grain, [&](std::int64_t row, std::int64_t end) {
        for (; row < end; ++row) apply_to_row<T, Stored, decltype(kind)::value>(op, row);
      });
    });
  });
}

HALOGRAPH_INSTANTIATE(CellMap);

}  // namespace halograph::kernels::cpu
