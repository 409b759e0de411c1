#pragma once

#include <array>
#include <cstdint>

#include <halograph/kernels/precision.hpp>
#include <halograph/kernels/user_kernel.hpp>
#include <halograph/kernels/view.hpp>

/// The ops that move, reduce, index and generate dense elements. ops.hpp says what an op is.
namespace halograph::kernels {

inline constexpr int max_axes = 8;

struct Strided {
  std::byte* data = nullptr;
  Dtype dtype = Dtype::real;
  std::array<std::int64_t, max_axes> strides{};

  bool operator==(const Strided&) const = default;
};

/// Copies between any two layouts and element types. The axes are listed from the last.
struct StridedCopy {
  static constexpr const char* name = "strided copy";
  std::int32_t axes = 0;
  std::array<std::int64_t, max_axes> extents{};
  Strided in;
  Strided out;
  bool accumulate = false;

  void memory(const auto& list) const { list(in.data, out.data); }
  bool operator==(const StridedCopy&) const = default;
};

/// A few copies of matrices at once. Each view holds reals, or bfloat16 if its elements have 2
/// bytes.
struct Copies {
  struct Copy {
    View from;  ///< Without data, it stands for `value` everywhere.
    Destination to;
    float value = 0;

    bool operator==(const Copy&) const = default;
  };

  static constexpr const char* name = "copies";
  static constexpr int most = 4;
  std::int32_t count = 0;
  std::array<Copy, most> copies{};

  /// Leaves out a copy that has nowhere to go.
  Copies& add(const View& from, const Destination& to, float value = 0) {
    if (to.view.data != nullptr && to.view.size() > 0) copies.at(count++) = {from, to, value};
    return *this;
  }
  void memory(const auto& list) const {
    for (const Copy& copy : copies) list(copy.from, copy.to);
  }
  bool operator==(const Copies&) const = default;
};

/// Contiguous `[outer, count, inner]` to `[outer, parts, inner]`. Part p is the sum or the maximum
/// of the entries p, p + parts and so on.
struct Reduce {
  static constexpr const char* name = "reduce";
  View in;
  Destination out;
  std::int64_t count = 0;
  std::int64_t inner = 0;
  std::int64_t parts = 1;
  bool maximum = false;

  void memory(const auto& list) const { list(in, out); }
  bool operator==(const Reduce&) const = default;
};

/// Contiguous `[outer, rows, inner]` to `[outer, count, inner]`, by `count` indices. A negative one
/// counts from the end, and one out of range gives NaN.
struct Take {
  static constexpr const char* name = "take";
  View in;
  const std::int64_t* indices = nullptr;
  View out;
  std::int64_t rows = 0;
  std::int64_t count = 0;
  std::int64_t inner = 0;

  void memory(const auto& list) const { list(in, indices, out); }
  bool operator==(const Take&) const = default;
};

/// Writes `row * count + position` for each of a Take's indices.
struct TakeKeys {
  static constexpr const char* name = "take keys";
  const std::int64_t* indices = nullptr;
  std::int64_t rows = 0;
  std::int64_t count = 0;
  std::int64_t* keys = nullptr;

  void memory(const auto& list) const { list(indices, keys); }
  bool operator==(const TakeKeys&) const = default;
};

struct SortKeys {
  static constexpr const char* name = "sort";
  std::int64_t* keys = nullptr;
  std::int64_t count = 0;

  void memory(const auto& list) const { list(keys); }
  bool operator==(const SortKeys&) const = default;
};

/// The adjoint of Take. Sorted keys fix the order in which a row's entries are added.
struct TakeGradient {
  static constexpr const char* name = "take gradient";
  View upstream;
  const std::int64_t* keys = nullptr;
  Destination out;
  std::int64_t rows = 0;
  std::int64_t count = 0;
  std::int64_t inner = 0;

  void memory(const auto& list) const { list(upstream, keys, out); }
  bool operator==(const TakeGradient&) const = default;
};

enum class RowNorm { softmax, log_softmax, layer_norm };

/// Normalises each row. A layer norm may then scale and shift each column.
struct NormaliseRows {
  static constexpr const char* name = "normalise rows";
  RowNorm kind = RowNorm::softmax;
  View in;
  View out;
  View scale{};
  View shift{};
  double epsilon = 0;

  void memory(const auto& list) const { list(in, out, scale, shift); }
  bool operator==(const NormaliseRows&) const = default;
};

struct NormaliseRowsGradient {
  static constexpr const char* name = "normalise rows gradient";
  RowNorm kind = RowNorm::softmax;
  View saved;  ///< A layer norm's input, and the others' output.
  View upstream;
  Destination out;
  View scale{};
  View for_scale{};  ///< Optional: gets the terms whose sum over the rows is the scale's gradient.
  double epsilon = 0;

  void memory(const auto& list) const { list(saved, upstream, out, scale, for_scale); }
  bool operator==(const NormaliseRowsGradient&) const = default;
};

/// What the random numbers of `[..., nodes, batch]` rows come from. They are the same on any grid.
struct RandomKeys {
  std::uint64_t seed = 0;
  const std::int64_t* step = nullptr;
  const std::int64_t* node_keys = nullptr;  ///< Without these, a node's row is its key.
  std::int64_t nodes = 1;
  std::int64_t batch = 1;
  std::int64_t first_sample = 0;  ///< Local sample b is `first_sample + b * sample_stride`.
  std::int64_t sample_stride = 1;

  bool operator==(const RandomKeys&) const = default;
};

struct Random {
  static constexpr const char* name = "random";
  View out;
  bool normal = false;  ///< Otherwise uniform in [0, 1).
  RandomKeys keys;

  void memory(const auto& list) const { list(out, keys.step, keys.node_keys); }
  bool operator==(const Random&) const = default;
};

struct Arange {
  static constexpr const char* name = "arange";
  std::int64_t* out = nullptr;
  std::int64_t count = 0;

  void memory(const auto& list) const { list(out); }
  bool operator==(const Arange&) const = default;
};

struct UserKernel {
  static constexpr const char* name = "user kernel";
  Kernel kernel;
  KernelCall call;

  void memory(const auto& list) const {
    for (const KernelArray& input : call.inputs) list(input.data);
    list(call.output.data);
  }
  bool operator==(const UserKernel&) const = default;
};

}  // namespace halograph::kernels
