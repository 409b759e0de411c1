#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include <halograph/core/user_ops.hpp>
#include <halograph/kernels/layer_kernels.hpp>
#include <halograph/nn/self_attention.hpp>
#include <halograph/parallel/pooling.hpp>
#include <halograph/parallel/rows.hpp>

namespace halograph {
namespace {

/// On this rank's parts, in the shapes of `attention_kernel`. `present` may be undefined.
Tensor attend(const Tensor& queries, const Tensor& keys, const Tensor& present, std::int64_t heads,
              bool causal) {
  Context& ctx = queries.context();
  const std::vector<Tensor> inputs = {dense(queries), dense(keys),
                                      present.defined() ? dense(present) : Tensor::empty(ctx, {0})};
  const std::vector<double> numbers = {static_cast<double>(heads), causal ? 1.0 : 0.0,
                                       ctx.uses_tiles() ? 1.0 : 0.0, 1.0 * ctx.threads()};
  const std::int64_t size = queries.size();
  const std::int64_t softmaxes = size / queries.dim(3) * heads;
  const Tensor found =
      run_kernel(kernels::attention_kernel(false), inputs, {size + softmaxes}, numbers);
  return Result::of("attention", inputs, slice(found, 0, size).reshape(queries.shape()))
      .with_backward([=, d_queries = Gradient(inputs[0]),
                      d_keys = Gradient(inputs[1])](const Tensor& upstream) {
        const Tensor all = run_kernel(kernels::attention_kernel(true),
                                      {inputs[0], inputs[1], inputs[2], found, upstream},
                                      {size + inputs[1].size() + softmaxes}, numbers);
        d_queries.give(slice(all, 0, size));
        d_keys.give(slice(all, size, inputs[1].size()));
      });
}

/// The same over all shards' nodes, of `[outer, part.rows(), batch, channels]` each.
Tensor attend_to_all(const Placement& part, const Tensor& queries, const Tensor& keys,
                     const Tensor& present, std::int64_t heads) {
  const auto of_all = [&](const Tensor& own) {
    if (!own.defined() || part.context().grid().shards == 1) return own;
    return local(all_nodes(part, own.with_sharding(Sharding::features())));
  };
  const Tensor all_keys = of_all(keys);
  return attend(queries, all_keys, of_all(present), heads, false);
}

void require_channels(const std::string& layer, const Tensor& x, std::int64_t channels) {
  if (x.dim(-1) == channels) return;
  throw Error(fmt::format("{}: takes {} channels, but got shape {}", layer, channels,
                          to_string(x.shape())));
}

}  // namespace

SelfAttention::SelfAttention(Context& ctx, const Options& options)
    : name_(name_or(ctx, options.name, "self_attention")),
      heads_(options.heads),
      queries_(ctx, options.channels, options.channels, name_ + ".queries"),
      out_(ctx, options.channels, options.channels, name_ + ".out") {
  require_size(name_, "heads", heads_);
  if (options.channels % heads_ != 0) {
    throw Error(fmt::format("{}: {} heads cannot share {} channels equally", name_, heads_,
                            options.channels));
  }
  // No bias: a softmax would not see that of the keys, and `out` stands for that of the values.
  keys_values_ =
      add_parameter(ctx, name_ + ".keys_values.weight", {options.channels, 2 * options.channels},
                    1 / std::sqrt(options.channels));
  include(Modules{queries_, out_});
}

Tensor SelfAttention::over_time(const Tensor& x, bool causal) const {
  if (x.ndim() != 4 || x.dim(0) == 0) {
    throw Error(fmt::format("{}: needs [steps, nodes, batch, channels], but got {}", name_,
                            to_string(x.shape())));
  }
  require_channels(name_, x, keys_values_.dim(0));
  // This refuses steps that are split over the ranks.
  std::ignore = select(x.detach(), 0);
  const auto as_lanes = [](const Tensor& y) { return unsqueeze(flatten(local(y), 1, 2), 0); };
  const Tensor queries = queries_(x);
  const Tensor heard =
      attend(as_lanes(queries), as_lanes(matmul(x, keys_values_)), {}, heads_, causal);
  return out_(heard.reshape(x.shape()).with_sharding(queries.sharding()));
}

Tensor SelfAttention::over_nodes(const DeviceGraph& graph, const Tensor& x) const {
  return over_nodes(graph.placement(), graph.presence(), x);
}

Tensor SelfAttention::over_nodes(const Steps& steps, const Tensor& x) const {
  const Placement& rows = steps.graph(0).placement();
  rows.require_features(name_, x, 4);
  if (x.dim(0) != steps.size()) {
    throw Error(
        fmt::format("{}: got shape {} for {} steps", name_, to_string(x.shape()), steps.size()));
  }
  std::vector<Tensor> present(steps.size());
  for (std::int64_t step = 0; step < steps.size(); ++step) {
    rows.require_features(name_, steps.x(step).detach());
    present[step] = steps.graph(step).presence();
  }
  if (std::ranges::none_of(present, &Tensor::defined)) return over_nodes(rows, {}, x);
  for (Tensor& own : present)
    own = own.defined() ? local(own) : Tensor::full(x.context(), {rows.rows(), 1}, 1);
  return over_nodes(rows, stack(present), x);
}

Tensor SelfAttention::over_nodes(const Placement& rows, const Tensor& present,
                                 const Tensor& x) const {
  rows.require_features(name_, x);
  require_channels(name_, x, keys_values_.dim(0));
  const std::int64_t outer = element_count({x.shape().begin(), x.shape().end() - 3});
  const std::int64_t batch = x.dim(-2);
  const auto with_four_axes = [&](const Tensor& y) {
    return local(y).reshape({outer, rows.rows(), batch, y.dim(-1)});
  };
  const Tensor queries = with_four_axes(queries_(x));
  const Tensor keys = with_four_axes(matmul(x, keys_values_));
  const Tensor flags = present.defined()
                           ? broadcast(unsqueeze(local(present), -1),
                                       {outer, rows.rows(), batch, 1}, Sharding::whole())
                           : present;
  // A union's neighbouring parts take one call if they place their nodes alike.
  const std::span<const Placement> parts = rows.parts();
  std::vector<Tensor> heard;
  std::int64_t row = 0;
  for (auto first = parts.begin(); first != parts.end();) {
    const auto end = std::find_if(first + 1, parts.end(),
                                  [&](const Placement& part) { return !part.same_rows(*first); });
    const std::int64_t count = end - first;
    const std::int64_t nodes = first->rows();
    const auto own = [&](const Tensor& y) {
      if (!y.defined()) return y;
      const Tensor some = count == std::ssize(parts) ? y : slice(y, 1, row, count * nodes);
      return some.reshape({outer * count, nodes, batch, y.dim(3)});
    };
    const Tensor own_queries = own(queries);
    heard.push_back(attend_to_all(*first, own_queries, own(keys), own(flags), heads_)
                        .reshape({outer, count * nodes, batch, x.dim(-1)}));
    row += count * nodes;
    first = end;
  }
  // A replica that has no graph still gives each weight a gradient.
  if (parts.empty()) heard.push_back(attend(queries, keys, {}, heads_, false));
  const Tensor all = heard.size() == 1 ? heard[0] : concat(heard, 1);
  return out_(all.reshape(x.shape()).with_sharding(confirmed(x.sharding())));
}

}  // namespace halograph
