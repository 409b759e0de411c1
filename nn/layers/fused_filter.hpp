#pragma once

#include <halograph/nn/filter.hpp>

#include "layers/stored_matrix.hpp"

namespace halograph {

/// `E(x) state + inputs [input; bias]` for a filter's terms E, by the tile ops. It serves one
/// training pass.
class FusedFilter {
 public:
  struct Options {
    Filter filter;
    kernels::GateShape shape;  ///< With one term less than the filter, it leaves out the first.
    bool bf16 = false;         ///< For x, the operand and the products' gradients.
    bool resident = false;
  };
  /// Contiguous. The last two are optional.
  struct Weights {
    Tensor state;
    Tensor input;
    Tensor bias;
  };

  /// Make it before the products, in the pass that takes them.
  [[nodiscard]] static std::shared_ptr<FusedFilter> of(const Options& options,
                                                       const Weights& weights);
  FusedFilter(const Options& options, Weights weights);

  [[nodiscard]] const kernels::GateShape& shape() const { return options_.shape; }
  [[nodiscard]] const Weights& weights() const { return weights_; }
  [[nodiscard]] const std::byte* packed() const { return packed_.view().data; }
  /// The numbers in storage that a product of that many gates keeps for each row.
  [[nodiscard]] std::int64_t kept(int gates) const;

  /// `product` has the stage with its gates, inputs and arrays, and any addend. If it `keeps` one,
  /// it returns the operand that `backward` takes. An x of `zeros` is not read.
  StoredMatrix forward(const GraphRows& rows, const std::byte* x, bool zeros, bool keeps,
                       kernels::TileProduct product) const;
  /// Adds to the weights' gradients, and gives that of x to `product`'s stage, unless that is
  /// `inputs_back`. `upstream` is the gradient of its gates' products.
  void backward(const GraphRows& rows, const StoredMatrix& operand, bool zeros,
                const kernels::View& upstream, kernels::TileProduct product);

  /// `consume` gets each row of a contiguous x once. With `zeros` it gets no terms.
  void with_terms(const GraphRows& rows, const kernels::View& x, bool zeros, bool transposed,
                  const std::function<void(const kernels::Terms&)>& consume) const;

 private:
  [[nodiscard]] Context& context() const { return weights_.state.context(); }
  [[nodiscard]] kernels::PieceCounts pieces_of(const GraphRows& rows, int gates, bool zeros) const;
  void run(const kernels::TileProduct& product, const StoredMatrix& operand,
           const kernels::PieceCounts& counts) const;
  [[nodiscard]] kernels::View sums();
  void hold_pieces(const StoredMatrix& operand, const kernels::Gates& gates,
                   const kernels::PieceCounts& counts);
  void sum_pieces();
  void pass_on_sums();

  Options options_;
  Weights weights_;
  std::array<Gradient, 3> gradients_;
  Tensor packed_;
  Tensor sums_;  ///< The gradient for each of the operand's columns, during the backward pass.
  /// Resident products whose share of that is yet to be added, by their kind, and their memory.
  std::vector<kernels::SumPieces> waiting_;
  std::vector<Buffer> held_;
  std::int64_t held_bytes_ = 0;
};

}  // namespace halograph
