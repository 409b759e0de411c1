#pragma once

#include <halograph/nn/cell.hpp>
#include <halograph/nn/linear.hpp>
#include <halograph/nn/losses.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// One cell reads a window. A second goes on from its state, on the last graph, and reads its own
/// forecast of the step before: zeros at first. A linear head turns its outputs into forecasts.
class EncoderDecoder : public Module {
 public:
  struct Options {
    /// In training, the chance to read the truth in place of the forecast is k / (k + exp(n / k))
    /// after n passes, for this k. One draw serves the whole batch.
    double sampling_decay = 2000;
    std::string name{};
  };

  /// The cells' states must be alike. A forecast has as many channels as the decoder reads.
  EncoderDecoder(Context& ctx, std::shared_ptr<const Cell> encoder,
                 std::shared_ptr<const Cell> decoder, const Options& options);

  /// `[nodes, batch, horizon * channels]`, step after step. `truth` has that shape too, and is
  /// read in a training pass only. Where it is masked, the decoder reads its forecast.
  [[nodiscard]] Tensor operator()(const Steps& window, int horizon, const Target& truth = {}) const;

 private:
  [[nodiscard]] Tensor sample(const Target& truth, int step, const Tensor& forecast) const;

  std::shared_ptr<const Cell> encoder_;
  std::shared_ptr<const Cell> decoder_;
  Linear head_;
  double decay_;
};

}  // namespace halograph
