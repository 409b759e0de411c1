#pragma once

#include "nn/dense_reference.hpp"

/// The equations of docs/models.md, in the manner of dense_reference.hpp.
namespace halograph::test::dense {

/// Features are matrices with a row for each step, node and sample, in that order. The last step of
/// any is that of the last graph.
class Window {
 public:
  Window(std::vector<Snapshot> graphs, Eigen::Index batch, Weights weights)
      : graphs_(std::move(graphs)),
        batch_(batch),
        each_(graphs_[0].nodes() * batch),
        weights_(std::move(weights)) {}

  [[nodiscard]] const Matrix& x() const { return weights_.at("x"); }
  [[nodiscard]] Matrix last(const Matrix& x, Eigen::Index steps) const;

  [[nodiscard]] Matrix convolve(const std::string& name, const Matrix& x, int dilation) const;
  [[nodiscard]] Matrix tanh_gate(const std::string& name, const Matrix& x, int dilation) const;
  [[nodiscard]] Matrix linear_gate(const std::string& name, const Matrix& x) const;
  enum class Among { steps, earlier_steps, nodes };
  [[nodiscard]] Matrix attend(const std::string& name, const Matrix& x, int heads,
                              Among among) const;
  [[nodiscard]] Matrix residual_mlp(const std::string& name, const Matrix& x) const;
  /// For each row of `x()`, from the calendar's slots at each step and sample.
  [[nodiscard]] Matrix times(const std::vector<std::pair<int, int>>& slots) const;
  /// `join` is "sum", "mean" or "max".
  [[nodiscard]] Matrix messages(const std::string& join) const;

  [[nodiscard]] Matrix stid(const Matrix& times, int layers) const;
  [[nodiscard]] Matrix staeformer(const Matrix& times, int layers, int heads) const;
  [[nodiscard]] Matrix stgcn(int blocks) const;
  [[nodiscard]] Matrix graph_wavenet(int blocks) const;

 private:
  [[nodiscard]] const Snapshot& graph_of(const Matrix& x, Eigen::Index row) const;
  [[nodiscard]] Eigen::Index node_of(Eigen::Index row) const { return row % each_ / batch_; }
  [[nodiscard]] Matrix linear(const std::string& name, const Matrix& x) const;
  [[nodiscard]] Matrix norm(const std::string& name, const Matrix& x, bool over_rows) const;
  /// The filter's product plus any bias, on each step and sample that has a graph. Others get 0.
  [[nodiscard]] Matrix on_graphs(const std::function<std::vector<Matrix>(const Snapshot&)>& terms,
                                 const Matrix& x, const std::string& name) const;

  std::vector<Snapshot> graphs_;
  Eigen::Index batch_;
  Eigen::Index each_;  ///< The rows of a step.
  Weights weights_;
};

}  // namespace halograph::test::dense
