#include <fmt/format.h>

#include <halograph/core/op.hpp>
#include <halograph/nn/encoder_decoder.hpp>

namespace halograph {

EncoderDecoder::EncoderDecoder(Context& ctx, std::shared_ptr<const Cell> encoder,
                               std::shared_ptr<const Cell> decoder, const Options& options)
    : encoder_(std::move(encoder)),
      decoder_(std::move(decoder)),
      head_(ctx, decoder_->outputs(), decoder_->inputs(),
            name_or(ctx, options.name, "encoder_decoder") + ".head"),
      decay_(options.sampling_decay) {
  if (!(decay_ > 0)) throw Error("EncoderDecoder: sampling_decay must be above 0");
  include(Modules{*encoder_, *decoder_, head_});
}

/// The draw is made on the device, so that the step can be replayed.
Tensor EncoderDecoder::sample(const Target& truth, int step, const Tensor& forecast) const {
  Context& ctx = forecast.context();
  const Tensor coin = Tensor::empty(ctx, {});
  const RandomDraw draw = next_draw(ctx);
  ctx.run(kernels::SamplingDraw{coin.view(), decay_, draw.keys.seed, draw.keys.step});
  const auto at_step = [&](const Tensor& all) {
    return slice_channels(all, step * forecast.dim(-1), forecast.dim(-1));
  };
  const Tensor values = at_step(truth.values);
  return where(coin, truth.mask.defined() ? where(at_step(truth.mask), values, forecast) : values,
               forecast);
}

Tensor EncoderDecoder::operator()(const Steps& window, int horizon, const Target& truth) const {
  require_size("EncoderDecoder", "the horizon", horizon);
  State state;
  std::ignore = encoder_->unroll(window, state);
  const DeviceGraph& graph = window.graph(window.size() - 1);
  Context& ctx = graph.context();
  const std::int64_t channels = decoder_->inputs();
  if (truth.values.defined() && truth.values.dim(-1) != horizon * channels) {
    throw Error(fmt::format("EncoderDecoder: the truth must have {} channels, but has shape {}",
                            horizon * channels, to_string(truth.values.shape())));
  }
  Tensor x = Tensor::zeros(ctx, {graph.placement().rows(), window.batch(), channels},
                           graph.placement().sharding());
  std::vector<Tensor> forecasts;
  for (int step = 0; step < horizon; ++step) {
    if (step > 0 && truth.values.defined() && is_training(ctx)) x = sample(truth, step - 1, x);
    Steps next(std::vector{graph}, std::vector{x});
    if (window.statics().defined()) next = next.with_statics(window.statics(window.size() - 1));
    x = forecasts.emplace_back(head_(decoder_->unroll(next, state)[0]));
  }
  return concat_channels(forecasts);
}

}  // namespace halograph
