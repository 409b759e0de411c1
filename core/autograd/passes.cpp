#include <fmt/format.h>

#include <utility>

#include "layout.hpp"

namespace halograph {
namespace {

void require_no_recording(Context& ctx) {
  if (ctx.tape().recording)
    throw Error("backward: a training pass is already running on this rank");
}

class Recording {
 public:
  explicit Recording(Context& ctx) : tape_(ctx.tape()), before_(tape_.pass) {
    require_no_recording(ctx);
    tape_.pass_number = Buffer(ctx, sizeof(std::int64_t));
    ctx.run(kernels::Increment{tape_.passes_done.as<std::int64_t>(),
                               tape_.pass_number.as<std::int64_t>()});
    tape_.recording = true;
    tape_.random_draws = 0;
    tape_.planned_bytes = 0;
    tape_.pass = ++tape_.passes;
  }
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording() {
    tape_.recording = false;
    tape_.pass = before_;
    tape_.pass_number = {};
    tape_.entries.clear();
    tape_.shared.clear();
  }

 private:
  Tape& tape_;
  std::int64_t before_;
};

}  // namespace

struct ForwardPass::Data {
  Context& ctx;
  std::int64_t pass = 0;
  std::vector<Tensor> outputs{};
  std::vector<Gradient> seeds{};
  std::vector<std::function<void()>> entries{};

  /// `seed` fills the outputs' gradients.
  void differentiate(const std::function<void()>& seed) {
    require_no_recording(ctx);
    if (pass == 0) throw Error("a ForwardPass can be differentiated only once");
    ctx.tape().pass = std::exchange(pass, 0);
    seed();
    seeds.clear();
    for (; !entries.empty(); entries.pop_back()) entries.back()();
  }
};

ForwardPass::ForwardPass(Context& ctx, const std::function<std::vector<Tensor>()>& forward)
    : data_(std::make_unique<Data>(Data{ctx})) {
  const Recording recording(ctx);
  for (const Tensor& output : forward()) {
    require_context("backward", ctx, output);
    data_->seeds.emplace_back(output);
    data_->outputs.push_back(output.detach());
  }
  data_->pass = ctx.tape().pass;
  data_->entries.swap(ctx.tape().entries);
}

ForwardPass::ForwardPass(ForwardPass&&) noexcept = default;
ForwardPass& ForwardPass::operator=(ForwardPass&&) noexcept = default;
ForwardPass::~ForwardPass() = default;

const std::vector<Tensor>& ForwardPass::outputs() const {
  if (!data_) throw Error("this ForwardPass was moved from");
  return data_->outputs;
}

std::vector<Tensor> ForwardPass::gradients(const std::vector<Tensor>& upstreams,
                                           const std::vector<Tensor>& inputs) {
  if (upstreams.size() != outputs().size())
    throw Error(fmt::format("gradients: {} output(s) got {} upstream(s)", outputs().size(),
                            upstreams.size()));
  for (std::size_t i = 0; i < upstreams.size(); ++i) {
    if (!upstreams[i].defined()) continue;
    require_context("gradients", data_->ctx, upstreams[i]);
    require_same_shape("gradients", outputs()[i], upstreams[i]);
    require_known_split("gradients", outputs()[i]);
    if (joint_sharding("gradients", {outputs()[i], upstreams[i]}).shard_axes != 0 &&
        !outputs()[i].is_split())
      throw Error("gradients: a whole output needs a whole upstream");
  }
  for (const Tensor& input : inputs) require_known_split("gradients", input);
  data_->differentiate([&] {
    for (std::size_t i = 0; i < upstreams.size(); ++i) {
      if (upstreams[i].defined())
        data_->seeds[i].add(own_part_of_gradient(upstreams[i], outputs()[i].sharding()));
    }
  });
  std::vector<Tensor> found;
  found.reserve(inputs.size());
  for (const Tensor& input : inputs)
    found.push_back(completed_gradient(input.grad(), input.sharding()));
  return found;
}

Tensor backward(Context& ctx, const std::function<Tensor()>& compute_loss) {
  const TrainingMode mode(ctx, ctx.tape().training.value_or(true));
  const ForwardPass pass(ctx, [&] { return std::vector{compute_loss()}; });
  const Tensor& loss = pass.outputs()[0];
  if (loss.size() != 1 || loss.is_split()) {
    throw Error(
        fmt::format("backward: the loss must be one number from a loss function, sum() or mean(), "
                    "not a tensor of shape {}",
                    to_string(loss.shape())));
  }
  const Gradient seed = pass.data_->seeds[0];
  if (!seed.wanted())
    throw Error("backward: the loss depends on no parameter. Compute it inside the function");
  // Every rank holds the same loss, and ranks' gradients add up: so one rank seeds it.
  pass.data_->differentiate([&] {
    const kernels::Destination to = seed.destination();
    ctx.run(kernels::Map{
        .formula = kernels::Formula::constant, .out = to, .a = ctx.is_main() ? 1. : 0.});
  });
  return loss;
}

bool is_training(Context& ctx) { return ctx.tape().training.value_or(false); }

TrainingMode::TrainingMode(Context& ctx, bool training)
    : ctx_(ctx), before_(std::exchange(ctx.tape().training, training)) {}

TrainingMode::~TrainingMode() { ctx_.tape().training = before_; }

}  // namespace halograph
