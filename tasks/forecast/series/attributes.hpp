#pragma once

#include <span>

#include <halograph/models/channels.hpp>

/// Node features and covariates, as the channels that a model reads.
namespace halograph {

/// These two measure the training part, and leave out the columns that never change in it.
[[nodiscard]] std::vector<Encoding> fit_node_features(const Dataset& dataset);
[[nodiscard]] std::vector<Encoding> fit_covariates(const Dataset& dataset,
                                                   const std::vector<std::string>& known);

/// `[nodes, channels]`, from `values` of `[nodes, columns]`. Throws if a column is not there.
[[nodiscard]] std::vector<float> encode_node_features(const std::vector<Encoding>& encodings,
                                                      const std::vector<Attribute>& columns,
                                                      std::span<const double> values);

/// One step's covariates, with NaN for the signals' `codes` for no reading. A code may be an
/// ordinary value here, so it counts only if it is not 0, and is far from those of training.
[[nodiscard]] std::vector<double> without_codes(std::vector<double> values,
                                                const std::vector<Encoding>& encodings,
                                                const std::vector<Attribute>& columns,
                                                const std::vector<double>& codes);

/// A sequence's covariates over a run of steps. In all other steps they are missing.
class Covariates {
 public:
  /// `values` is `[steps, columns]`, from `first_step` on. Throws if a column is not there.
  Covariates(std::vector<Encoding> encodings, const std::vector<Attribute>& columns,
             std::span<const double> values, std::int64_t first_step = 0);

  /// Adds a step's channels. Those that are not known in advance are the ones of step `seen`.
  void append(std::int64_t step, std::int64_t seen, std::vector<float>& out) const;
  /// Throws if the steps that a forecast reads, or those that it covers, lack a covariate in a way
  /// that training never showed. `time_of` writes a step for the message.
  void require(Range read, Range ahead,
               const std::function<std::string(std::int64_t)>& time_of) const;

 private:
  [[nodiscard]] bool holds(std::int64_t step) const {
    return step >= steps_.begin && step < steps_.end;
  }

  std::vector<Encoding> encodings_;
  Range steps_;
  std::vector<float> channels_;  ///< `[steps, channels]`
  std::vector<bool> given_;      ///< `[steps, encodings]`
  std::int64_t width_ = 0;
  std::int64_t first_known_ = 0;
};

}  // namespace halograph
