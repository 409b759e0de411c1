#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include <halograph/nn/own_weights.hpp>
#include <halograph/parallel/user_order.hpp>

namespace halograph {

namespace {

Shape whole_shape(const Parameter& parameter) {
  return parameter.rows ? Shape{parameter.rows->total, 1, parameter.value.dim(2)}
                        : parameter.value.shape();
}

void assign_whole(const Parameter& parameter, const Weight& weight) {
  if (!parameter.rows) {
    return weight.stored ? parameter.value.assign(weight.stored->read(0, weight.shape[0]))
                         : parameter.value.assign(weight.values);
  }
  const std::vector<std::int32_t>& numbers = parameter.rows->numbers;
  std::vector<std::int32_t> order(numbers.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::int32_t row) { return numbers[row]; });
  const std::int64_t channels = parameter.value.dim(2);
  std::vector<float> own(numbers.size() * channels);
  auto next = order.begin();
  std::int64_t first = 0;
  each_block(weight, [&](std::span<const float> block) {
    const std::int64_t end = first + std::ssize(block);
    for (; next != order.end() && numbers[*next] * channels < end; ++next)
      std::copy_n(&block[numbers[*next] * channels - first], channels, &own[*next * channels]);
    first = end;
  });
  parameter.value.assign_rows(own);
}

}  // namespace

void each_block(const Weight& weight, const std::function<void(std::span<const float>)>& visit) {
  if (!weight.stored) return visit(weight.values);
  const std::int64_t rows = weight.shape[0];
  const std::int64_t block = 1 + (1 << 18) / (element_count(weight.shape) / rows);
  for (std::int64_t first = 0; first < rows; first += block)
    visit(weight.stored->read(first, std::min(block, rows - first)));
}

void read_whole(std::vector<Weight>& weights) {
  for (Weight& weight : weights) {
    if (weight.stored) weight.values = weight.stored->read(0, weight.shape[0]);
    weight.stored.reset();
  }
}

bool Weight::finite() const {
  return std::all_of(values.begin(), values.end(),
                     [](float value) { return std::isfinite(value); });
}

std::vector<Weight> read_own_weights(const std::vector<Parameter>& parameters) {
  std::vector<Weight> weights;
  weights.reserve(parameters.size());
  for (const Parameter& parameter : parameters) {
    const Tensor& value = parameter.value;
    weights.push_back({parameter.name, value.shape(),
                       parameter.rows ? value.rows_to_vector() : value.to_vector()});
  }
  return weights;
}

void write_own_weights(const std::vector<Parameter>& parameters, const std::vector<Weight>& own) {
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const Tensor& value = parameters[i].value;
    parameters[i].rows ? value.assign_rows(own.at(i).values) : value.assign(own.at(i).values);
  }
}

std::vector<Weight> gather_weights(const std::vector<Parameter>& parameters,
                                   std::vector<Weight> own, bool wanted) {
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const Parameter& parameter = parameters[i];
    if (!parameter.rows) continue;
    const std::vector<std::int32_t>& rows = parameter.rows->numbers;
    Weight& weight = own.at(i);
    weight.shape = whole_shape(parameter);
    weight.values =
        RowCollector<float>(weight.shape[2], {rows.begin(), rows.end()}, std::move(weight.values))
            .collect(parameter.value.context(), wanted ? parameter.rows->total : 0);
  }
  return own;
}

std::vector<Weight> read_weights(const std::vector<Parameter>& parameters) {
  return gather_weights(parameters, read_own_weights(parameters), true);
}

void write_weights(const std::vector<Parameter>& parameters, const std::vector<Weight>& weights) {
  if (weights.size() != parameters.size()) {
    throw Error(fmt::format("the model has {} parameters, but {} weights were given",
                            parameters.size(), weights.size()));
  }
  std::vector<const Weight*> matched;
  for (const Parameter& parameter : parameters) {
    const auto found = std::find_if(weights.begin(), weights.end(), [&](const Weight& weight) {
      return weight.name == parameter.name;
    });
    if (found == weights.end()) throw Error("there is no weight for parameter " + parameter.name);
    if (found->shape != whole_shape(parameter) ||
        (!found->stored && std::ssize(found->values) != element_count(found->shape))) {
      throw Error(fmt::format("parameter {} has shape {}, but its weight has {}, with {} values",
                              parameter.name, to_string(whole_shape(parameter)),
                              to_string(found->shape), found->values.size()));
    }
    matched.push_back(&*found);
  }
  for (std::size_t i = 0; i < matched.size(); ++i) assign_whole(parameters[i], *matched[i]);
}

Unmatched write_matching_weights(const Module& module, const std::vector<Weight>& weights) {
  Unmatched left;
  std::vector<Parameter> parameters;
  std::vector<Weight> matched;
  for (const Parameter& parameter : module.parameters()) {
    const auto found = std::ranges::find(weights, parameter.name, &Weight::name);
    if (found == weights.end() || found->shape != whole_shape(parameter)) {
      left.parameters.push_back(parameter.name);
      continue;
    }
    parameters.push_back(parameter);
    matched.push_back(*found);
  }
  if (matched.empty()) throw Error("no weight has the name and the shape of a parameter");
  for (const Weight& weight : weights) {
    if (std::ranges::find(matched, weight.name, &Weight::name) == matched.end())
      left.weights.push_back(weight.name);
  }
  write_weights(parameters, matched);
  return left;
}

}  // namespace halograph
