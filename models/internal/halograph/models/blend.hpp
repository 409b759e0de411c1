#pragma once

#include <functional>
#include <string>
#include <vector>

#include <halograph/models/settings.hpp>
#include <halograph/nn/module.hpp>
#include <halograph/train/batch.hpp>

namespace halograph {

/// A weighted mean of some networks' forecasts and of some simple rules'. Each output has its own
/// `shares`, which are never negative and add up to 1. They start equal for the networks, and at 0
/// for the rules.
class Blend : public Module {
 public:
  /// For a batch with one target: each network's forecast and then its quantiles.
  using Networks = std::function<std::vector<Tensor>(const Batch&)>;

  static constexpr const char* shares_name = "shares";

  Blend(Context& ctx, const ModelSettings& settings, const Channels& channels);

  /// What has a share, in their order: `member_1` and so on, and then the rules.
  [[nodiscard]] static std::vector<std::string> names(const ModelSettings& settings);

  /// The rules move the quantiles as far as they move the forecast.
  [[nodiscard]] Tensor operator()(const Batch& batch, const std::vector<Tensor>& networks) const;

  /// As `Model::fit_shares`.
  void fit(const std::function<Batches()>& validation, double horizons,
           const Networks& networks) const;

 private:
  /// Each is `[nodes, batch, outputs]`, in the order of `names`.
  struct Candidates {
    std::vector<Tensor> forecasts;
    Tensor mean;  ///< The networks'. It stands in where a rule has no forecast.
  };
  /// What a pass over the validation part finds for one output.
  struct Sums;

  [[nodiscard]] Candidates candidates(const Batch& batch,
                                      const std::vector<Tensor>& networks) const;
  /// `[nodes, batch, blocks, outputs, parts]`
  [[nodiscard]] Tensor by_output(const std::vector<Tensor>& parts) const;
  /// `[outputs, numbers]`: the `Sums` of this rank's part of the batch.
  [[nodiscard]] Tensor measure(const Batch& batch, const std::vector<Tensor>& networks) const;

  Channels channels_;
  std::int64_t window_;
  std::int64_t members_;
  LossKind loss_;
  std::vector<double> deviations_;  ///< From the median to each quantile.
  std::int64_t count_;              ///< Of the candidates.
  Tensor shares_;                   ///< `[outputs, candidates]`
};

}  // namespace halograph
