#include "ops/fusion.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace halograph {
namespace {

using kernels::Destination;
using kernels::MapProgram;
using kernels::View;

/// Where the gradients of inputs go that are read as matrices like `shape`. Those of slices of
/// channels go straight to their place in the whole tensor's, unless two would meet there.
std::vector<Destination> destinations(const std::vector<Gradient>& gradients, const View& shape) {
  const auto goes_to_whole = [&](const Gradient& own) {
    const std::pair<Gradient, std::int64_t> place = own.whole();
    const auto meets = [&](const Gradient& other) {
      const auto [whole, first] = other.whole();
      return other.identity() == place.first.identity() ||
             (&other != &own && whole.identity() == place.first.identity() &&
              std::abs(first - place.second) < shape.cols);
    };
    return place.first.wanted() && own.channels() == shape.cols &&
           std::ranges::none_of(gradients, meets);
  };
  std::map<std::intptr_t, std::int64_t> written;
  for (const Gradient& own : gradients) {
    if (goes_to_whole(own)) written[own.whole().first.identity()] += shape.cols;
  }
  std::map<std::intptr_t, Destination> wholes;
  std::vector<Destination> all;
  all.reserve(gradients.size());
  for (const Gradient& own : gradients) {
    if (!goes_to_whole(own)) {
      const Destination to = own.destination();
      all.push_back({shaped(to.view.data, shape), to.accumulate});
      continue;
    }
    const auto [whole, first] = own.whole();
    const auto [known, is_new] = wholes.try_emplace(whole.identity());
    const bool covered = written.at(whole.identity()) == whole.channels();
    if (is_new)
      known->second = covered ? whole.destination() : Destination{whole.accumulator(), true};
    all.push_back({known->second.view.columns(first, shape.cols), known->second.accumulate});
  }
  return all;
}

/// A step that no gradient reaches must pass none on, since 0 times its derivative may be NaN.
void skip_unreached(MapProgram& back) {
  std::vector<bool> reached(back.inputs.size() + back.steps.size());
  for (const MapProgram::Output& output : back.outputs) reached[output.value] = true;
  for (std::size_t index = back.steps.size(); index-- > 0;) {
    kernels::MapStep& step = back.steps[index];
    if (!reached[back.inputs.size() + index]) step.gradients = 0;
    for (int operand = 0; operand < kernels::max_operands; ++operand) {
      if ((step.gradients >> operand & 1) != 0) reached[step.from.at(operand)] = true;
    }
  }
}

void require_at_most(std::size_t count, int most, const char* what) {
  if (std::cmp_less_equal(count, most)) return;
  throw Error(
      fmt::format("fuse: one kernel can have {} {}, but this would have {}. Split it in two", most,
                  what, count));
}

}  // namespace

int best_split(std::span<const Tensor> operands) {
  int best = 0;
  std::int64_t most = -1;
  for (int split = 0; split < operands[0].ndim() && most < std::ssize(operands); ++split) {
    const std::int64_t count = std::ranges::count_if(operands, [split](const Tensor& x) {
      return x.is_contiguous() || as_matrix(x, split).has_value();
    });
    if (count > most) best = split;
    most = std::max(most, count);
  }
  return best;
}

Fusion::Fusion(Context& ctx) : ctx_(ctx) {
  values_.reserve(MapProgram::most_steps);
  ctx.tape().fusion = this;
}

int Fusion::find(const Tensor& x) const {
  // A pending tensor that was detached is still that value, but such an input is another.
  const auto found = std::ranges::find_if(values_, [&](const Value& value) {
    return RawTensor::same_elements(value.tensor, x) &&
           (value.step || Gradient(value.tensor).identity() == Gradient(x).identity());
  });
  return found == values_.end() ? -1 : static_cast<int>(found - values_.begin());
}

Tensor Fusion::add(kernels::MapStep step, const std::vector<Tensor>& operands, Shape shape,
                   Sharding sharding) {
  Value result{RawTensor::pending(ctx_, std::move(shape), sharding)};
  for (const Tensor& operand : operands) {
    require_context("fuse", ctx_, operand);
    if (Gradient(operand).wanted()) {
      step.gradients |= 1U << result.operands.size();
      result.tensor = with_gradient_of(result.tensor, operand);
    }
    const int known = find(operand);
    result.operands.push_back(known >= 0 ? known : static_cast<int>(values_.size()));
    if (known < 0) values_.push_back({operand.to(Dtype::real)});
  }
  result.step = step;
  return values_.emplace_back(std::move(result)).tensor;
}

std::vector<Tensor> Fusion::compute(const std::vector<int>& wanted) const {
  const Shape& shape = values_[wanted[0]].tensor.shape();
  std::vector<bool> needed(values_.size());
  for (const int index : wanted) needed[index] = true;
  for (std::size_t index = values_.size(); index-- > 0;) {
    for (const int operand : values_[index].operands)
      needed[operand] = needed[operand] || needed[index];
  }

  std::vector<int> places(values_.size());
  std::vector<Tensor> inputs;
  for (std::size_t index = 0; index < values_.size(); ++index) {
    if (!needed[index] || values_[index].step) continue;
    places[index] = static_cast<int>(inputs.size());
    inputs.push_back(repeated(values_[index].tensor, shape));
  }
  MapProgram program;
  for (std::size_t index = 0; index < values_.size(); ++index) {
    const Value& value = values_[index];
    if (!needed[index] || !value.step) continue;
    places[index] = static_cast<int>(inputs.size() + program.steps.size());
    kernels::MapStep& step = program.steps.emplace_back(*value.step);
    for (std::size_t i = 0; i < value.operands.size(); ++i)
      step.from.at(i) = static_cast<std::uint8_t>(places[value.operands[i]]);
  }
  require_at_most(inputs.size(), MapProgram::most_inputs, "inputs");
  require_at_most(program.steps.size(), MapProgram::most_steps, "ops");
  require_at_most(wanted.size(), MapProgram::most_outputs, "results");

  const int split = best_split(inputs);
  std::vector<Gradient> gradients;
  for (Tensor& input : inputs) {
    program.inputs.push_back(as_operand(input, split));
    gradients.emplace_back(input);
  }
  std::vector<Result> results;
  for (const int index : wanted) {
    const Result& result = results.emplace_back("fuse", inputs, shape);
    program.outputs.push_back({places[index], as_matrix(result.values(), split).value_or(View())});
  }
  ctx_.run(program);
  return with_joint_backward(
      std::move(results), [&ctx = ctx_, program = std::move(program), saved = std::move(inputs),
                           gradients = std::move(gradients)](const std::vector<Tensor>& upstreams) {
        MapProgram back{program.inputs, program.steps};
        for (std::size_t i = 0; i < upstreams.size(); ++i) {
          const auto& [value, view] = program.outputs[i];
          if (upstreams[i].defined())
            back.outputs.push_back({value, shaped(upstreams[i].view().data, view)});
        }
        skip_unreached(back);
        back.gradients = destinations(gradients, program.outputs[0].view);
        ctx.run(std::move(back));
      });
}

std::vector<Tensor> Fusion::finish(std::vector<Tensor> results) const {
  std::vector<int> pending;
  for (const Tensor& result : results) {
    const int index = result.defined() ? find(result) : -1;
    pending.push_back(index >= 0 && values_[index].step ? index : -1);
    // This throws for a view of a pending tensor.
    if (pending.back() < 0 && result.defined()) std::ignore = RawTensor::data(result);
  }
  for (std::size_t first = 0; first < results.size(); ++first) {
    std::vector<int> alike;
    for (std::size_t i = first; pending[first] >= 0 && i < results.size(); ++i) {
      if (pending[i] >= 0 && results[i].shape() == results[first].shape() &&
          std::ranges::count(alike, pending[i]) == 0)
        alike.push_back(pending[i]);
    }
    if (alike.empty()) continue;
    const std::vector<Tensor> found = compute(alike);
    for (std::size_t i = first; i < results.size(); ++i) {
      const auto place = std::ranges::find(alike, pending[i]);
      if (place == alike.end()) continue;
      const Tensor& own = found[place - alike.begin()];
      const bool constant = Gradient(own).wanted() && !Gradient(results[i]).wanted();
      results[i] = (constant ? own.detach() : own).with_sharding(results[i].sharding());
      pending[i] = -1;
    }
  }
  return results;
}

std::vector<Tensor> fuse(Context& ctx, const std::function<std::vector<Tensor>()>& compute) {
  if (ctx.tape().fusion != nullptr) return compute();
  Fusion fusion(ctx);
  return fusion.finish(compute());
}

Tensor fuse(Context& ctx, const std::function<Tensor()>& compute) {
  return fuse(ctx, [&] { return std::vector{compute()}; })[0];
}

}  // namespace halograph
