#include <fmt/format.h>

#include <halograph/core/ops.hpp>
#include <halograph/nn/gates.hpp>
#include <halograph/nn/lrgcn.hpp>

namespace halograph {

Lrgcn::Lrgcn(Context& ctx, const Options& options)
    : Cell(name_or(ctx, options.name, "lrgcn"),
           {options.inputs, options.hidden, {options.hidden, options.hidden}}),
      types_(options.types) {
  require_size(name(), "types", types_);
  require_size(name(), "bases", options.bases);
  for (const char gate : {'i', 'g', 'f', 'o'}) {
    for (const auto& [source, channels] : {std::pair('x', inputs()), std::pair('h', outputs())}) {
      const std::string stem = fmt::format("{}.{}_{}.", name(), source, gate);
      const double bound = glorot(channels, outputs());
      parts_.push_back(
          {add_parameter(ctx, stem + "root", {channels, outputs()}, bound),
           add_parameter(ctx, stem + "mix", {types_, options.bases}, glorot(types_, options.bases)),
           add_parameter(ctx, stem + "bases", {options.bases, channels * outputs()}, bound)});
    }
  }
  bias_ = add_parameter(ctx, name() + ".bias", {4 * outputs()}, 0);
}

/// For `[x, h]`, and then its mean over each type.
Tensor Lrgcn::weight() const {
  const auto blocks = [&](const Relational& part) {
    return concat({part.root.reshape({1, part.root.size()}), matmul(part.mix, part.bases)});
  };
  std::vector<Tensor> gates;
  for (std::size_t i = 0; i < parts_.size(); i += 2) {
    gates.push_back(concat_channels({blocks(parts_[i]), blocks(parts_[i + 1])})
                        .reshape({(1 + types_) * (inputs() + outputs()), outputs()}));
  }
  return concat_channels(gates);
}

std::vector<Tensor> Lrgcn::run(const Steps& steps, State& state) const {
  const Tensor all = weight();
  return each_step(steps, state, [&](const DeviceGraph& graph, const Tensor& x, State& now) {
    if (graph.types() > types_) {
      throw Error(fmt::format("{}: knows {} type(s) of edges, but the graph has {}", name(), types_,
                              graph.types()));
    }
    std::vector<Tensor> terms = {concat_channels({x, now[0]})};
    for (int type = 0; type < types_; ++type)
      terms.push_back(propagate(graph.relation(type), Normalisation::walk_in, terms[0]));
    now = lstm_step(matmul(concat_channels(terms), all, bias_), now[1]);
    return Tensor();
  });
}

}  // namespace halograph
