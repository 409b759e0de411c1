#include <fmt/format.h>

#include <algorithm>

#include <halograph/core/autograd.hpp>

#include "autograd/gradient_slot.hpp"

namespace halograph {
namespace {

bool takes_part(const std::shared_ptr<GradientSlot>& slot) {
  if (!slot) return false;
  const Tape& tape = slot->ctx->tape();
  return tape.recording && (slot->leaf || slot->pass == tape.pass);
}

class Pass {
 public:
  explicit Pass(Tape& tape) : tape_(tape) {
    if (tape.recording) throw Error("backward: a training pass is already running on this rank");
    tape.recording = true;
    tape.random_draws = 0;
    tape.planned_bytes = 0;
    ++tape.pass;
  }
  Pass(const Pass&) = delete;
  Pass& operator=(const Pass&) = delete;
  ~Pass() {
    tape_.recording = false;
    tape_.entries.clear();
    tape_.shared.clear();
  }

 private:
  Tape& tape_;
};

}  // namespace

Tensor backward(Context& ctx, const std::function<Tensor()>& compute_loss) {
  Tape& tape = ctx.tape();
  const Pass pass(tape);
  const Tensor loss = compute_loss();
  require_context("backward", ctx, loss);
  if (loss.size() != 1 || loss.is_split()) {
    throw Error(fmt::format(
        "backward: the loss must be one number from a loss function or sum(), not a tensor of "
        "shape {}",
        to_string(loss.shape())));
  }
  const Gradient seed(loss);
  if (!seed.wanted()) {
    throw Error("backward: the loss depends on no parameter. Compute it inside the function");
  }
  // Every rank holds the same loss, and ranks' gradients add up: so one rank seeds it.
  ctx.run(kernels::fill(seed.destination().view, ctx.is_main() ? 1 : 0));
  while (!tape.entries.empty()) {
    tape.entries.back()();
    tape.entries.pop_back();
  }
  ctx.run(kernels::Increment{tape.passes_done.as<std::int64_t>()});
  return loss.detach();
}

bool should_recompute(Context& ctx, std::int64_t needed, std::int64_t optional) {
  const Context::Settings& settings = ctx.settings();
  if (settings.recompute != Recompute::if_needed) return settings.recompute == Recompute::always;
  std::int64_t& planned = ctx.tape().planned_bytes;
  planned += needed;
  // The rest is left for the data, the graphs and other layers.
  const bool fits = static_cast<std::size_t>(planned + optional) <= settings.memory_budget / 4 * 3;
  if (fits) planned += optional;
  return !fits;
}

Gradient::Gradient(const Tensor& input)
    : slot_(takes_part(input.slot_) ? input.slot_ : nullptr), layout_(input.view()) {}

kernels::Destination Gradient::destination() const {
  if (!wanted()) return {};
  for (const auto& watch : slot_->watches) watch->reached = true;
  const std::int64_t pass = slot_->ctx->tape().pass;
  const bool started = slot_->values.defined() && slot_->pass == pass;
  if (!started) {
    slot_->values = {};
    slot_->values = Tensor::empty(*slot_->ctx, {layout_.size()});
    slot_->pass = pass;
  }
  kernels::View view = layout_;
  view.data = slot_->values.view().data;
  return {view, started};
}

kernels::View Gradient::accumulator() const {
  const kernels::Destination to = destination();
  if (wanted() && !to.accumulate) slot_->ctx->run(kernels::fill(to.view.flat(), 0));
  return to.view;
}

void Gradient::bind(const Tensor& storage) const {
  slot_->values = storage;
  slot_->pass = slot_->ctx->tape().pass;
}

Result::Result(std::string_view op, const std::vector<Tensor>& inputs, Shape shape) {
  if (inputs.empty() || !inputs[0].defined()) {
    throw Error(fmt::format("{}: its input is an undefined tensor", op));
  }
  tensor_ = Tensor::empty(inputs[0].context(), std::move(shape));
  tensor_.spread_ = Spread::whole;
  for (const Tensor& input : inputs) {
    if (!input.defined()) continue;
    require_context(op, context(), input);
    inherit(input);
  }
}

Result::Result(const Tensor& input, std::int64_t first_element, Shape shape)
    : tensor_(input.detach()) {
  tensor_.offset_ += first_element;
  tensor_.shape_ = std::move(shape);
  inherit(input);
}

void Result::inherit(const Tensor& input) {
  tensor_.spread_ = std::max(tensor_.spread_, input.spread_);
  if (input.slot_) pass_on_watches(*input.slot_);
  if (tensor_.slot_ || !takes_part(input.slot_)) return;
  tensor_.slot_ = std::make_shared<GradientSlot>(
      GradientSlot{.ctx = &context(), .pass = context().tape().pass});
}

void Result::pass_on_watches(const GradientSlot& input) {
  for (const auto& watch : input.watches) {
    if (watch->reached) continue;
    if (context().tape().recording) {
      watch->bypassed = watch->bypassed || !input.leaf;
      continue;
    }
    if (!tensor_.slot_)
      tensor_.slot_ = std::make_shared<GradientSlot>(GradientSlot{.ctx = &context(), .pass = -1});
    auto& own = tensor_.slot_->watches;
    if (std::find(own.begin(), own.end(), watch) == own.end()) own.push_back(watch);
  }
}

void Result::record(std::function<void(kernels::View)> rule) {
  if (!takes_part(tensor_.slot_)) return;
  context().tape().entries.emplace_back([output = Gradient(tensor_), rule = std::move(rule)] {
    if (!output.slot_->values.defined()) return;
    rule(output.destination().view);
    output.slot_->values = {};
  });
}

void require_context(std::string_view op, const Context& ctx, const Tensor& tensor) {
  if (&tensor.context() == &ctx) return;
  throw Error(fmt::format("{}: its operands belong to different contexts, {} and {}", op,
                          ctx.name(), tensor.context().name()));
}

void require_same_shape(std::string_view op, const Tensor& a, const Tensor& b) {
  if (!a.defined() || !b.defined()) {
    throw Error(fmt::format("{}: one of its operands is an undefined tensor", op));
  }
  if (a.shape() == b.shape()) return;
  throw Error(fmt::format("{}: the shapes must be equal, but are {} and {}", op,
                          to_string(a.shape()), to_string(b.shape())));
}

}  // namespace halograph
