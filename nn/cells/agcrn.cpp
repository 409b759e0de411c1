#include <halograph/nn/activations.hpp>
#include <halograph/nn/agcrn.hpp>
#include <halograph/nn/gates.hpp>

#include "cells/input_terms.hpp"

namespace halograph {

Agcrn::Agcrn(const Placement& placement, const Options& options)
    : Cell(name_or(placement.context(), options.name, "agcrn"),
           {options.inputs, options.hidden, {options.hidden}}),
      hops_(options.hops),
      embedding_(placement, options.embedding, name() + ".embedding") {
  require_size(name(), "hops", hops_, 0);
  include(embedding_);
  gates_ = add_pool(name() + ".gates", 2 * outputs());
  candidate_ = add_pool(name() + ".candidate", outputs());
}

Agcrn::Pool Agcrn::add_pool(const std::string& stem, std::int64_t columns) {
  Context& ctx = embedding_.weight().context();
  const std::int64_t depth = embedding_.weight().dim(2);
  const std::int64_t rows = (hops_ + 1) * (inputs() + outputs());
  return {
      add_parameter(ctx, stem + ".weight", {depth, rows * columns}, glorot(depth * rows, columns)),
      add_parameter(ctx, stem + ".bias", {depth, columns}, 0)};
}

Tensor Agcrn::terms(const DenseGraph& links, const Tensor& x) const {
  std::vector<Tensor> each = {x};
  for (int hop = 1; hop <= hops_; ++hop) {
    const Tensor heard = links.propagate(each.back());
    each.push_back(hop == 1 ? heard : 2 * heard - each[hop - 2]);
  }
  // Ones take the bias, and fill the row to whole runs.
  const std::int64_t width = std::ssize(each) * x.dim(2);
  const Shape shape = {x.dim(0), x.dim(1), padded_width(width) - width};
  each.push_back(Tensor::full(x.context(), shape, 1, x.sharding()));
  return concat_channels(each);
}

std::vector<Tensor> Agcrn::run(const Steps& steps, State& state) const {
  const Tensor& own = embedding_.weight();
  const DenseGraph links(embedding_.placement(), own, own,
                         [](const Tensor& products) { return softmax(relu(products)); });
  const auto for_each_node = [&](const Pool& pool) {
    const std::int64_t columns = pool.bias.dim(1);
    const std::int64_t rows = pool.weight.dim(1) / columns;
    const Tensor zeros =
        Tensor::zeros(own.context(), {pool.bias.dim(0), (padded_width(rows) - rows - 1) * columns});
    const Tensor all = matmul(own, concat_channels({pool.weight, pool.bias, zeros}));
    return unflatten(squeeze(all, 1), 1, {padded_width(rows), columns});
  };
  const Tensor gates = for_each_node(gates_);
  const Tensor candidate = for_each_node(candidate_);

  return each_step(steps, state, [&](const DeviceGraph& graph, const Tensor& x, State& now) {
    embedding_.require_nodes(graph.placement());
    if (graph.presence().defined()) {
      throw Error(
          name() +
          ": AGCRN links every node to every other, so it cannot run where nodes come and go");
    }
    const auto transform = [&](const Tensor& weight) {
      return [&](const Tensor& both) {
        return links.as_one_graph(graph.placement(), both, [&](const Tensor& samples) {
          return matmul(terms(links, samples), weight);
        });
      };
    };
    now[0] = gru_step(x, now[0], transform(gates), transform(candidate));
    return Tensor();
  });
}

}  // namespace halograph
