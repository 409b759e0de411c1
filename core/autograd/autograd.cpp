#include <fmt/format.h>

#include <algorithm>

#include "autograd/gradient_slot.hpp"
#include "layout.hpp"

namespace halograph {
namespace {

bool takes_part(const std::shared_ptr<GradientSlot>& slot) {
  if (!slot) return false;
  const Tape& tape = slot->ctx->tape();
  return tape.recording && (slot->leaf || slot->pass == tape.pass);
}

}  // namespace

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

Gradient::Gradient(const Tensor& input) : slot_(takes_part(input.slot_) ? input.slot_ : nullptr) {
  if (!wanted()) return;
  layout_ = {nullptr, 1, 1, 1, slot_->ctx->element_bytes()};
  for (const std::int64_t extent : input.shape())
    layout_.rows *= std::exchange(layout_.cols, extent);
  layout_.stride = layout_.cols;
}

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

void Gradient::add(const Tensor& values) const {
  if (!wanted()) return;
  const bool adds = destination().accumulate;
  copy_into(values.to(Dtype::real), storage().reshape(values.shape()), adds);
}

void Gradient::give(const Tensor& values) const {
  if (!wanted()) return;
  // Kernels read a gradient in runs of 16 bytes.
  if ((slot_->values.defined() && slot_->pass == slot_->ctx->tape().pass) ||
      reinterpret_cast<std::uintptr_t>(values.view().data) % 16 != 0)
    return add(values);
  for (const auto& watch : slot_->watches) watch->reached = true;
  bind(local(values).detach().reshape({layout_.size()}));
}

const Tensor& Gradient::storage() const { return slot_->values; }

void Gradient::bind(const Tensor& storage) const {
  slot_->values = storage;
  slot_->pass = slot_->ctx->tape().pass;
}

void Gradient::lies_in(const Gradient& whole, std::int64_t first) const {
  if (wanted()) slot_->slice = {whole, first, channels()};
}

std::pair<Gradient, std::int64_t> Gradient::whole() const {
  // A reshape shares the slot.
  if (!wanted() || slot_->slice.channels != channels()) return {};
  return {slot_->slice.whole, slot_->slice.first};
}

Result::Result(std::string_view op, const std::vector<Tensor>& inputs, Shape shape)
    : tensor_(
          Tensor::empty(context_of(op, inputs.at(0)), std::move(shape), sharding_of_any(inputs))) {
  inherit(op, inputs);
}

Result Result::of(std::string_view op, const std::vector<Tensor>& inputs, const Tensor& values) {
  Result result;
  result.tensor_ = values.detach();
  result.inherit(op, inputs);
  return result;
}

void Result::inherit(std::string_view op, const std::vector<Tensor>& inputs) {
  for (const Tensor& input : inputs) {
    if (!input.defined()) continue;
    require_context(op, context(), input);
    if (input.slot_) pass_on_watches(*input.slot_);
    if (tensor_.slot_ || !takes_part(input.slot_)) continue;
    tensor_.slot_ = std::make_shared<GradientSlot>(
        GradientSlot{.ctx = &context(), .pass = context().tape().pass});
  }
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

void Result::record(std::function<void(const Gradient&)> rule) {
  if (!takes_part(tensor_.slot_)) return;
  context().tape().entries.emplace_back([output = Gradient(tensor_), rule = std::move(rule)] {
    if (!output.slot_->values.defined()) return;
    rule(output);
    output.slot_->values = {};
  });
}

std::vector<Tensor> with_joint_backward(std::vector<Result> results,
                                        std::function<void(const std::vector<Tensor>&)> rule) {
  Tape& tape = results.at(0).context().tape();
  const auto upstreams = std::make_shared<std::vector<Tensor>>(results.size());
  if (tape.recording) {
    tape.entries.emplace_back([upstreams, rule = std::move(rule)] {
      if (std::ranges::any_of(*upstreams, &Tensor::defined)) rule(*upstreams);
    });
  }
  std::vector<Tensor> outputs;
  outputs.reserve(results.size());
  for (Result& result : results) {
    outputs.push_back(
        result.with_backward([upstreams, index = outputs.size()](const Tensor& upstream) {
          upstreams->at(index) = upstream;
        }));
  }
  return outputs;
}

Context& context_of(std::string_view op, const Tensor& tensor) {
  if (!tensor.defined()) throw Error(fmt::format("{}: its input is an undefined tensor", op));
  return tensor.context();
}

void require_context(std::string_view op, const Context& ctx, const Tensor& tensor) {
  if (&context_of(op, tensor) == &ctx) return;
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
