#pragma once

#include <halograph/nn/agcrn.hpp>
#include <halograph/nn/dygr_encoder.hpp>
#include <halograph/nn/graph_gru.hpp>
#include <halograph/nn/graph_lstm.hpp>
#include <halograph/nn/lrgcn.hpp>
#include <halograph/nn/mpnn_lstm.hpp>
#include <halograph/nn/weights.hpp>

/// Weights to and from PyTorch, under the names of PyTorch Geometric Temporal (PGT).
namespace HALOGRAPH_PUBLIC halograph {

/// A layer, and the attribute that holds its twin in the PyTorch model: "" if that is the whole
/// model. It throws for a layer that would compute something else there, and says how to make one
/// that does not.
class PgtLayer {
 public:
  PgtLayer(const std::string& attribute, const Linear& layer);
  PgtLayer(const std::string& attribute, const GraphGru& cell);
  PgtLayer(const std::string& attribute, const GConvLstm& cell);
  PgtLayer(const std::string& attribute, const GcLstm& cell);
  PgtLayer(const std::string& attribute, const Lrgcn& cell);
  PgtLayer(const std::string& attribute, const DyGrEncoder& cell);
  PgtLayer(const std::string& attribute, const MpnnLstm& cell);
  /// PGT's takes its node embeddings as an argument, so they have a name of their own.
  PgtLayer(const std::string& attribute, const Agcrn& cell, const std::string& embeddings);

  /// Where one of PyTorch's tensors lies in one of our parameters.
  struct Piece {
    std::string name;
    Shape shape;
    std::string parameter;  ///< Empty for one that has no part in the result.
    std::vector<std::int64_t> elements;
    /// PGT adds up several biases where we have one. This is not the first of those.
    bool spare = false;
  };

  [[nodiscard]] const std::vector<Parameter>& parameters() const { return parameters_; }
  [[nodiscard]] const std::vector<Piece>& pieces() const { return pieces_; }

 private:
  std::vector<Parameter> parameters_;
  std::vector<Piece> pieces_;
};

/// The PyTorch model's whole `state_dict`. Collective.
[[nodiscard]] std::vector<Weight> to_pgt(const std::vector<PgtLayer>& layers);
/// Sets the layers from one. Throws, and changes nothing, if a tensor is missing, left over, of
/// another shape or not finite.
void from_pgt(const std::vector<PgtLayer>& layers, const std::vector<Weight>& state_dict);

}  // namespace halograph
