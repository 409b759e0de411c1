#pragma once

#include <functional>
#include <optional>

#include <halograph/nn/filter.hpp>

#include "layers/stored_matrix.hpp"

namespace halograph {

/// `[E(x) | extra] W`, for a filter's terms E: sparse products that write into one operand, and
/// then a library product. It serves one training pass.
class FilterProduct {
 public:
  struct Options {
    Filter filter;
    std::int64_t channels = 0;  ///< Of each term.
    bool has_own = true;        ///< Otherwise W has no rows for the first term.
    bool bf16 = false;          ///< For the operand, the products and their gradients.
  };

  FilterProduct(const Options& options, const Tensor& weight);

  [[nodiscard]] const Tensor& weight() const { return weight_; }

  /// No `x` stands for zeros, whose terms are left out. An `extra` without data is all ones.
  [[nodiscard]] StoredMatrix operand(const GraphRows& rows, const std::optional<kernels::View>& x,
                                     const kernels::View& extra) const;
  /// By W's columns from `first` on.
  void multiply(const kernels::View& operand, std::int64_t first, const kernels::View& out) const;
  /// Adds to the gradients of W and `extra`. With `to_x` it returns that of x.
  StoredMatrix multiply_back(const GraphRows& rows, const kernels::View& operand,
                             std::int64_t first, const kernels::View& upstream, bool to_x,
                             const Gradient& d_extra) const;

 private:
  [[nodiscard]] std::int64_t term_columns() const {
    return options_.filter.terms() * options_.channels;
  }

  Options options_;
  Tensor weight_;
  Gradient d_weight_;
  std::int64_t extra_;
  StoredMatrix stored_;
};

/// With zeros that fill an axis to a multiple of 8.
[[nodiscard]] Tensor with_whole_runs(const Tensor& x, int axis);

/// `[terms * channels, columns]` to `[terms * width, columns]`, with zeros after each term's rows.
[[nodiscard]] Tensor with_terms_padded(const Tensor& weight, std::int64_t terms,
                                       std::int64_t width);

/// Throws unless `x` is features on the graph, with that many channels.
void require_inputs(std::string_view layer, const DeviceGraph& graph, const Tensor& x,
                    std::int64_t channels);

/// Whether one kernel takes the last hop of so many channels and the product.
[[nodiscard]] bool fuses_hops(const DeviceGraph& graph, Filter filter, std::int64_t channels);
/// That kernel's result with no gradient, for contiguous reals of three axes and a multiple of 8
/// outputs. The addend is optional.
[[nodiscard]] Tensor fused_filter_values(const DeviceGraph& graph, Filter filter, const Tensor& x,
                                         const Tensor& weight, const Tensor& bias,
                                         const Tensor& addend);

/// `expand(graph, filter, x) W + b` as one op. `parts` gives W and the optional b. They are asked
/// for once in a pass, for each `key`.
[[nodiscard]] Tensor filter_product(const DeviceGraph& graph, Filter filter, const Tensor& x,
                                    const Tensor& key,
                                    const std::function<std::array<Tensor, 2>()>& parts);

}  // namespace halograph
