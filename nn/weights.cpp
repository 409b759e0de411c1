#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include <halograph/nn/weights.hpp>

namespace halograph {

namespace {

Shape whole_shape(const Parameter& parameter) {
  return parameter.rows ? Shape{parameter.rows->total, 1, parameter.value.dim(2)}
                        : parameter.value.shape();
}

std::vector<float> whole_values(const Parameter& parameter) {
  if (!parameter.rows) return parameter.value.to_vector();
  Context& ctx = parameter.value.context();
  const std::int64_t channels = parameter.value.dim(2);
  const auto rows = ctx.all_gather(parameter.rows->numbers);
  const auto parts = ctx.all_gather(parameter.value.rows_to_vector());
  std::vector<float> values(parameter.rows->total * channels);
  for (int shard = 0; shard < ctx.grid().shards; ++shard) {
    for (std::int64_t i = 0; i < std::ssize(rows[shard]); ++i) {
      std::copy_n(parts[shard].begin() + i * channels, channels,
                  values.begin() + rows[shard][i] * channels);
    }
  }
  return values;
}

void assign_whole(const Parameter& parameter, const std::vector<float>& values) {
  if (!parameter.rows) return parameter.value.assign(values);
  const std::int64_t channels = parameter.value.dim(2);
  std::vector<float> own;
  for (const std::int64_t row : parameter.rows->numbers) {
    own.insert(own.end(), values.begin() + row * channels, values.begin() + (row + 1) * channels);
  }
  parameter.value.assign_rows(own);
}

}  // namespace

bool Weight::finite() const {
  return std::all_of(values.begin(), values.end(),
                     [](float value) { return std::isfinite(value); });
}

std::vector<Weight> read_weights(const std::vector<Parameter>& parameters) {
  std::vector<Weight> weights;
  weights.reserve(parameters.size());
  for (const Parameter& parameter : parameters)
    weights.push_back({parameter.name, whole_shape(parameter), whole_values(parameter)});
  return weights;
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
        std::ssize(found->values) != element_count(found->shape)) {
      throw Error(fmt::format("parameter {} has shape {}, but its weight has {}, with {} values",
                              parameter.name, to_string(whole_shape(parameter)),
                              to_string(found->shape), found->values.size()));
    }
    matched.push_back(&*found);
  }
  for (std::size_t i = 0; i < matched.size(); ++i) assign_whole(parameters[i], matched[i]->values);
}

}  // namespace halograph
