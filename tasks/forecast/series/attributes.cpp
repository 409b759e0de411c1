#include "forecast/series/attributes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include <halograph/datasets/names.hpp>
#include <halograph/datasets/scaler.hpp>
#include <halograph/datasets/split.hpp>
#include <halograph/kernels/error.hpp>

namespace halograph {
namespace {

constexpr std::size_t most_categories = 32;

/// The commonest ones. One that came once, or every time, can teach nothing.
std::vector<std::string> useful_categories(const Attribute& column,
                                           const std::vector<double>& values) {
  std::vector<std::size_t> counts(column.categories.size());
  for (const double value : values) ++counts[static_cast<std::size_t>(value)];
  std::vector<std::size_t> order(counts.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t i) { return counts[i]; });
  std::vector<std::string> names;
  for (const std::size_t i : order) {
    if (names.size() < most_categories && counts[i] > 1 && counts[i] < values.size())
      names.push_back(column.categories[i]);
  }
  return names;
}

Encoding fit_column(const Attribute& column, std::vector<double> values) {
  const auto all = static_cast<double>(values.size());
  const auto missing =
      static_cast<double>(std::erase_if(values, [](double value) { return std::isnan(value); }));
  if (values.empty()) return {column.name};
  Encoding encoding{.name = column.name, .missing = missing / all};
  if (!column.categories.empty()) {
    encoding.categories = useful_categories(column, values);
  } else if (const auto [low, high] = std::ranges::minmax(values); low < high) {
    std::vector<Moments> moments(1);
    add_readings(moments, values);
    const Scaler scaler = Scaler::from(moments);
    encoding.mean = scaler.mean[0];
    encoding.scale = scaler.scale[0];
  }
  return encoding;
}

/// `rows_of` gives how many of a sequence's rows are training's.
std::vector<Encoding> fit(const Dataset& dataset, const std::vector<Attribute>& columns,
                          std::vector<double> Sequence::*table,
                          const std::function<std::int64_t(std::size_t)>& rows_of) {
  std::vector<Encoding> encodings;
  for (std::size_t k = 0; k < columns.size(); ++k) {
    std::vector<double> values;
    for (std::size_t i = 0; i < dataset.sequences.size(); ++i) {
      const std::int64_t rows = rows_of(i);
      for (std::int64_t row = 0; row < rows; ++row)
        values.push_back((dataset.sequences[i].*table)[row * columns.size() + k]);
    }
    Encoding encoding = fit_column(columns[k], std::move(values));
    if (encoding.scale > 0 || encoding.missing > 0 || !encoding.categories.empty())
      encodings.push_back(std::move(encoding));
  }
  return encodings;
}

std::int64_t width_of(const std::vector<Encoding>& encodings) {
  std::int64_t width = 0;
  for (const Encoding& encoding : encodings) width += encoding.channels();
  return width;
}

std::size_t place_of(const Encoding& encoding, const std::vector<Attribute>& columns,
                     std::string_view kind) {
  const auto found = std::ranges::find(columns, encoding.name, &Attribute::name);
  if (found != columns.end()) return found - columns.begin();
  throw Error(fmt::format(
      "the data lacks the model's {} '{}': make a dataset that has it with `halograph prepare`",
      kind, encoding.name));
}

std::vector<float> encode(const std::vector<Encoding>& encodings,
                          const std::vector<Attribute>& columns, std::span<const double> values,
                          std::string_view kind) {
  const std::int64_t width = width_of(encodings);
  const std::size_t rows = columns.empty() ? 0 : values.size() / columns.size();
  std::vector<float> channels(rows * width);
  std::int64_t first = 0;
  for (const Encoding& encoding : encodings) {
    const std::size_t place = place_of(encoding, columns, kind);
    const std::vector<std::string>& categories = columns[place].categories;
    const std::vector<std::int32_t> channel = match_names(categories, encoding.categories, true);
    for (std::size_t row = 0; row < rows; ++row) {
      const double value = values[row * columns.size() + place];
      if (std::isnan(value)) continue;
      if (categories.empty() ? !encoding.categories.empty() : encoding.scale > 0) {
        throw Error(fmt::format("the {} '{}' holds {}, but did not in training", kind,
                                encoding.name, categories.empty() ? "numbers" : "text"));
      }
      if (!categories.empty() && !(value >= 0 && value < static_cast<double>(categories.size()) &&
                                   value == std::floor(value))) {
        throw Error(fmt::format("the {} '{}' has {} categories, so it cannot be {}", kind,
                                encoding.name, categories.size(), value));
      }
      float* out = &channels[row * width + first];
      if (encoding.missing > 0) out[encoding.channels() - 1] = 1;
      if (encoding.scale > 0) {
        // As a level is, so that an outlier does not drown the other inputs.
        const double deviations = (value - encoding.mean) / encoding.scale;
        *out = static_cast<float>(std::clamp(3 * std::asinh(deviations / 3), -10.0, 10.0));
      } else if (!categories.empty() && channel[static_cast<std::size_t>(value)] >= 0) {
        out[channel[static_cast<std::size_t>(value)]] = 1;
      }
    }
    first += encoding.channels();
  }
  return channels;
}

}  // namespace

std::vector<Encoding> fit_node_features(const Dataset& dataset) {
  return fit(dataset, dataset.node_features, &Sequence::node_features, [&](std::size_t i) {
    return steps_in(dataset, i, Part::train).size() > 0 ? dataset.sequences[i].nodes() : 0;
  });
}

std::vector<Encoding> fit_covariates(const Dataset& dataset,
                                     const std::vector<std::string>& known) {
  std::vector<Encoding> encodings =
      fit(dataset, dataset.covariates, &Sequence::covariates,
          [&](std::size_t i) { return steps_in(dataset, i, Part::train).size(); });
  for (Encoding& encoding : encodings)
    encoding.known = std::ranges::count(known, encoding.name) > 0;
  std::ranges::stable_sort(encodings, {}, &Encoding::known);
  return encodings;
}

std::vector<float> encode_node_features(const std::vector<Encoding>& encodings,
                                        const std::vector<Attribute>& columns,
                                        std::span<const double> values) {
  return encode(encodings, columns, values, "node feature");
}

std::vector<double> without_codes(std::vector<double> values,
                                  const std::vector<Encoding>& encodings,
                                  const std::vector<Attribute>& columns,
                                  const std::vector<double>& codes) {
  for (const Encoding& encoding : encodings) {
    const std::size_t place = place_of(encoding, columns, "covariate");
    double& value = values[place];
    if (columns[place].categories.empty() && value != 0 && std::ranges::count(codes, value) > 0 &&
        std::abs(value - encoding.mean) > 3 * encoding.scale)
      value = std::nan("");
  }
  return values;
}

Covariates::Covariates(std::vector<Encoding> encodings, const std::vector<Attribute>& columns,
                       std::span<const double> values, std::int64_t first_step)
    : encodings_(std::move(encodings)),
      channels_(encode(encodings_, columns, values, "covariate")),
      width_(width_of(encodings_)) {
  steps_ = {first_step, first_step + std::ssize(channels_) / width_};
  given_.resize(steps_.size() * encodings_.size());
  for (std::size_t k = 0; k < encodings_.size(); ++k) {
    first_known_ += encodings_[k].known ? 0 : encodings_[k].channels();
    const std::size_t place = place_of(encodings_[k], columns, "covariate");
    for (std::int64_t row = 0; row < steps_.size(); ++row)
      given_[row * encodings_.size() + k] = !std::isnan(values[row * columns.size() + place]);
  }
}

void Covariates::append(std::int64_t step, std::int64_t seen, std::vector<float>& out) const {
  for (std::int64_t i = 0; i < width_; ++i) {
    const std::int64_t own = i < first_known_ ? seen : step;
    out.push_back(holds(own) ? channels_[(own - steps_.begin) * width_ + i] : 0);
  }
}

void Covariates::require(Range read, Range ahead,
                         const std::function<std::string(std::int64_t)>& time_of) const {
  for (std::size_t k = 0; k < encodings_.size(); ++k) {
    const Encoding& encoding = encodings_[k];
    const Range steps = encoding.known ? ahead : read;
    std::int64_t given = 0;
    for (std::int64_t step = steps.begin; step < steps.end; ++step)
      given += holds(step) && given_[(step - steps_.begin) * encodings_.size() + k] ? 1 : 0;
    // One that is mostly missing, as in a list of holidays, says something by that.
    const bool lacks = encoding.known
                           ? given < steps.size() &&
                                 (encoding.missing == 0 || (given == 0 && encoding.missing < 0.5))
                           : given == 0 && encoding.missing == 0;
    if (!lacks) continue;
    throw Error(fmt::format(
        "the model needs the covariate '{}' for the {} step(s) from {} to {}, but has it for {}",
        encoding.name, steps.size(), time_of(steps.begin), time_of(steps.end - 1), given));
  }
}

}  // namespace halograph
