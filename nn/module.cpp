#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include <halograph/core/op.hpp>
#include <halograph/kernels/random.hpp>
#include <halograph/nn/module.hpp>

namespace halograph {
namespace {

/// A parameter's initial value at each index.
auto draws(const Context& ctx, const std::string& name, double bound) {
  std::uint64_t stream = ctx.seed();
  for (const unsigned char letter : name) stream = kernels::mix(stream, letter);
  return [=](std::uint64_t index) {
    return static_cast<float>(bound) * (2 * kernels::uniform(kernels::mix(stream, index)) - 1);
  };
}

}  // namespace

const Tensor& Module::parameter(std::string_view name) const {
  std::vector<std::string_view> names;
  for (const Parameter& parameter : parameters_) {
    if (parameter.name == name) return parameter.value;
    names.emplace_back(parameter.name);
  }
  throw Error(fmt::format("there is no parameter '{}': the parameters are {}", name,
                          fmt::join(names, ", ")));
}

Tensor Module::add_parameter(Context& ctx, const std::string& name, Shape shape, double bound) {
  // The tensor comes first, so that one beyond the memory limit gets no copy on the host.
  const Tensor start = Tensor::empty(ctx, std::move(shape), Sharding::whole());
  if (ctx.settings().sizes_only) return add_parameter(name, start);
  const auto draw = draws(ctx, name, bound);
  std::vector<float> values(start.size());
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = draw(i);
  start.assign_rows(values);
  return add_parameter(name, start);
}

Tensor Module::add_parameter(Context& ctx, const std::string& name, OwnRows rows,
                             std::int64_t channels, double bound) {
  const auto draw = draws(ctx, name, bound);
  std::vector<float> values;
  for (const std::int32_t row : rows.numbers) {
    for (std::int64_t i = 0; i < channels; ++i) values.push_back(draw(row * channels + i));
  }
  Tensor value =
      Tensor::from_rows(ctx, {std::ssize(rows.numbers), 1, channels}, values, Sharding::nodes())
          .with_gradient();
  add({name, value, true, std::make_shared<OwnRows>(std::move(rows))});
  return value;
}

Tensor Module::add_parameter(const std::string& name, const Tensor& start, bool trained) {
  if (start.is_split()) {
    throw Error(fmt::format(
        "parameter {} of shape {} is split over the ranks: make it with Sharding::whole()", name,
        to_string(start.shape())));
  }
  Tensor value = trained ? dense(start).with_gradient() : dense(start);
  add({name, value, trained});
  return value;
}

double Module::glorot(std::int64_t inputs, std::int64_t outputs) {
  return std::sqrt(6 / static_cast<double>(inputs + outputs));
}

void Module::include(const Module& layer) {
  for (const Parameter& parameter : layer.parameters()) add(parameter);
}

void Module::add(const Parameter& parameter) {
  for (const Parameter& known : parameters_) {
    if (known.name != parameter.name) continue;
    // A layer that two modules share is still trained once.
    if (known.value.view() == parameter.value.view()) return;
    throw Error(fmt::format("two parameters are named {}: give their layers different names",
                            parameter.name));
  }
  parameters_.push_back(parameter);
}

std::string Module::name_or(Context& ctx, const std::string& name, const std::string& kind) {
  return name.empty() ? ctx.unique_name(kind) : name;
}

void Module::require_size(std::string_view layer, std::string_view option, std::int64_t value,
                          std::int64_t least) {
  if (value >= least) return;
  throw Error(fmt::format("{}: {} is {}, but must be at least {}", layer, option, value, least));
}

std::vector<Tensor> Modules::weights() const {
  std::vector<Tensor> values;
  for (const Parameter& parameter : parameters()) {
    if (parameter.trained) values.push_back(parameter.value);
  }
  return values;
}

}  // namespace halograph
