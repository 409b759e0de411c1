#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include <halograph/core/gradient_watch.hpp>
#include <halograph/core/op.hpp>
#include <halograph/nn/optimisers.hpp>
#include <halograph/parallel/agreement.hpp>

namespace halograph {
namespace {

void require_within(std::string_view option, double value,
                    double limit = std::numeric_limits<double>::infinity()) {
  if (value >= 0 && value < limit) return;
  throw Error(fmt::format("the optimiser's {} is {}, but must be at least 0 and {}", option, value,
                          std::isinf(limit) ? "finite" : fmt::format("below {}", limit)));
}

void require_same_settings(Context& ctx, double learning_rate, const kernels::Update& rule,
                           const std::vector<Parameter>& trained,
                           const std::vector<kernels::ParameterSlot>& slots) {
  using fmt::to_string;
  const bool adam = rule.rule == kernels::Rule::adam;
  std::vector<std::pair<std::string, std::string>> facts = {
      {"the optimiser", adam ? "Adam" : "Sgd"},
      {"the optimiser's learning_rate", to_string(learning_rate)},
      {adam ? "the optimiser's beta1" : "the optimiser's momentum", to_string(rule.beta1)},
      {"the optimiser's beta2", to_string(rule.beta2)},
      {"the optimiser's epsilon", to_string(rule.epsilon)},
      {"the optimiser's clip_norm", to_string(rule.clip_norm)},
      {"the optimiser's average_decay", to_string(rule.average_decay)}};
  for (std::size_t i = 0; i < trained.size(); ++i) {
    facts.emplace_back(fmt::format("the optimiser's parameter {}", i + 1), trained[i].name);
    facts.emplace_back(fmt::format("the optimiser's weight_decay for parameter {}", i + 1),
                       to_string(slots[i].weight_decay));
    facts.emplace_back(fmt::format("the learning_rate_factor for parameter {}", i + 1),
                       to_string(slots[i].rate_factor));
  }
  require_same_on_all_ranks(ctx, facts);
}

void apply_group(const ParameterGroup& group, double weight_decay,
                 const std::vector<Parameter>& trained,
                 std::vector<kernels::ParameterSlot>& slots) {
  require_within("learning_rate_factor", group.learning_rate_factor);
  require_within("weight_decay", group.weight_decay.value_or(0));
  bool any = false;
  for (std::size_t i = 0; i < trained.size(); ++i) {
    if (fnmatch(group.names.c_str(), trained[i].name.c_str(), 0) != 0) continue;
    slots[i].rate_factor = group.learning_rate_factor;
    slots[i].weight_decay = group.weight_decay.value_or(weight_decay);
    any = true;
  }
  if (!any)
    throw Error(
        fmt::format("the optimiser's group '{}' matches no parameter. They have names such as {}",
                    group.names, trained[0].name));
}

}  // namespace

Optimiser::Optimiser(const Modules& modules, double learning_rate, double weight_decay,
                     const std::vector<ParameterGroup>& groups, const kernels::Update& rule)
    : gradients_(modules.weights()), update_(std::make_shared<kernels::Update>(rule)) {
  std::copy_if(modules.parameters().begin(), modules.parameters().end(),
               std::back_inserter(trained_),
               [](const Parameter& parameter) { return parameter.trained; });
  require_within("weight_decay", weight_decay);
  require_within("clip_norm", rule.clip_norm);
  require_within("average_decay", rule.average_decay, 1);

  const Tensor& flat = gradients_.flat();
  Context& ctx = flat.context();
  first_moments_ = Tensor::zeros(ctx, flat.shape());
  if (rule.rule == kernels::Rule::adam) second_moments_ = Tensor::zeros(ctx, flat.shape());
  if (rule.average_decay > 0) averages_ = Tensor::zeros(ctx, flat.shape());
  learning_rate_ = Tensor::empty(ctx, {});
  norm_ = Tensor::empty(ctx, {2});
  set_learning_rate(learning_rate);
  steps_ = ctx.upload(std::vector<std::int64_t>{0});

  std::vector<kernels::ParameterSlot> slots;
  for (const Parameter& parameter : trained_) {
    const Tensor& weight = parameter.value;
    watches_.push_back(GradientWatch::on(weight, parameter.name));
    slots.push_back(
        {weight.view().data, gradients_.offset(slots.size()), weight.size(), 1, weight_decay});
    update_->largest_slot = std::max(update_->largest_slot, weight.size());
  }
  for (const ParameterGroup& group : groups) apply_group(group, weight_decay, trained_, slots);
  require_same_settings(ctx, learning_rate, rule, trained_, slots);
  slots_ = ctx.upload(slots);
  update_->slots = slots_.as<kernels::ParameterSlot>();
  update_->slot_count = std::ssize(slots);
  update_->gradients = flat.view();
  update_->first_moments = first_moments_.view();
  update_->second_moments = second_moments_.view();
  update_->averages = averages_.view();
  update_->learning_rate = learning_rate_.view();
  update_->squared_norm = norm_.view();
  update_->step = steps_.as<std::int64_t>();
}

Tensor Optimiser::step(const std::function<Tensor()>& compute_loss) {
  require_own_weights("take a step");
  Context& ctx = context();
  Tensor loss;
  ctx.require_same_at_next_step("the optimiser's learning rate", rate_);
  ctx.require_same_at_next_step("the optimiser's count of updates", static_cast<double>(updates_));
  ctx.step([&] {
    loss = gradients_.compute(compute_loss);
    for (const auto& watch : watches_) watch->require_not_bypassed();
    if (update_->clip_norm > 0) gradients_.find_squared_norm(norm_);
    ctx.run(kernels::Increment{steps_.as<std::int64_t>()});
    ctx.run(*update_);
  });
  // A resumed run may have had its gradients before.
  for (const auto& watch : watches_) watch->due = watch->due || updates_ == 0;
  ++updates_;
  return loss;
}

void Optimiser::set_learning_rate(double rate) {
  require_within("learning_rate", rate);
  rate_ = rate;
  context().run(kernels::fill(learning_rate_.view(), rate));
}

std::vector<Parameter> Optimiser::state() const {
  require_own_weights("be saved or restored");
  std::vector<Parameter> state;
  for (const auto& [kind, flat] :
       {std::pair("first_moment.", first_moments_), std::pair("second_moment.", second_moments_),
        std::pair("average.", averages_)}) {
    for (std::size_t i = 0; flat.defined() && i < trained_.size(); ++i) {
      const Tensor& weight = trained_[i].value;
      const Tensor own = slice(flat, gradients_.offset(i), weight.size()).reshape(weight.shape());
      state.push_back(
          {kind + trained_[i].name, own.with_sharding(weight.sharding()), false, trained_[i].rows});
    }
  }
  return state;
}

void Optimiser::set_updates(std::int64_t updates) {
  updates_ = updates;
  context().upload(steps_.data(), std::as_bytes(std::span(&updates, 1)));
}

void Optimiser::require_own_weights(const char* action) const {
  if (swapped_) throw Error(fmt::format("inside with_averages, the optimiser cannot {}", action));
}

void Optimiser::swap_averages() {
  if (updates_ == 0 || !averages_.defined()) return;
  swapped_ = !swapped_;
  Context& ctx = context();
  for (std::size_t i = 0; i < trained_.size(); ++i) {
    const kernels::View weight = trained_[i].value.view().flat();
    const kernels::View average =
        averages_.view().columns(gradients_.offset(i), weight.cols).flat();
    const Tensor spare = Tensor::empty(ctx, {weight.cols});
    ctx.run(kernels::copy(weight, {spare.view()}));
    ctx.run(kernels::copy(average, {weight}));
    ctx.run(kernels::copy(spare.view(), {average}));
  }
}

void Optimiser::with_averages(const std::function<void()>& use) {
  if (swapped_) return use();
  swap_averages();
  try {
    use();
  } catch (...) {
    swap_averages();
    throw;
  }
  swap_averages();
}

Adam::Adam(const Modules& modules, const AdamOptions& options)
    : Optimiser(modules, options.learning_rate, options.weight_decay, options.groups,
                {.beta1 = options.beta1,
                 .beta2 = options.beta2,
                 .epsilon = options.epsilon,
                 .clip_norm = options.clip_norm,
                 .average_decay = options.average_decay}) {
  require_within("beta1", options.beta1, 1);
  require_within("beta2", options.beta2, 1);
  if (!(static_cast<float>(options.epsilon) > 0)) throw Error("Adam: epsilon must be above 0");
}

Sgd::Sgd(const Modules& modules, const SgdOptions& options)
    : Optimiser(modules, options.learning_rate, options.weight_decay, options.groups,
                {.rule = kernels::Rule::momentum,
                 .beta1 = options.momentum,
                 .clip_norm = options.clip_norm,
                 .average_decay = options.average_decay}) {
  require_within("momentum", options.momentum, 1);
}

}  // namespace halograph
