#pragma once

#include <optional>
#include <span>
#include <string>

#include <halograph/datasets/dataset.hpp>

/// Times and readings that come one by one, and are read as those of the dataset's tables were.
namespace halograph {

/// Days and months are counted on the wall clock, so for such data this rewrites a time that has a
/// UTC offset. It leaves any other text as it is.
[[nodiscard]] std::string on_the_clock_of(const Dataset& dataset, const std::string& text);

/// How far the time of a row of signals, or of covariates, lies after the start of its step.
[[nodiscard]] std::int64_t label_lag(const Dataset& dataset, bool covariates = false);

/// The start of the step whose row has that time. Where the clocks go back and two steps have it,
/// `next` is preferred.
[[nodiscard]] std::int64_t step_labelled(const Dataset& dataset, const std::string& text,
                                         bool covariates, std::optional<std::int64_t> next);

/// Turns the dataset's codes for no reading into NaN.
void blank_codes(const Dataset& dataset, std::span<double> readings);

}  // namespace halograph
