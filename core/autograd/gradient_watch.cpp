#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include <halograph/core/gradient_watch.hpp>
#include <halograph/core/op.hpp>

#include "autograd/gradient_slot.hpp"

namespace halograph {

std::shared_ptr<GradientWatch> GradientWatch::on(const Tensor& parameter, const std::string& name) {
  if (!parameter.slot_ || !parameter.slot_->leaf)
    throw Error(fmt::format("parameter {} is not from with_gradient()", name));
  auto& watches = parameter.slot_->watches;
  if (watches.empty()) {
    watches.push_back(std::make_shared<GradientWatch>(GradientWatch{name}));
    parameter.context().tape().watches.push_back(watches[0]);
  }
  return watches[0];
}

void GradientWatch::require_not_bypassed() const {
  if (reached || !bypassed) return;
  throw Error(fmt::format(
      "parameter {} gets no gradient, because its layer ran outside the function given to step(), "
      "where nothing is recorded. Call the layer inside that function, or detach() its result if "
      "it is meant to be a constant",
      name));
}

void require_every_gradient(Context& ctx) {
  const auto& watches = ctx.tape().watches;
  std::vector<std::uint8_t> missed;
  missed.reserve(watches.size());
  for (const auto& watch : watches) missed.push_back(watch->due && !watch->reached ? 1 : 0);
  const auto all = ctx.all_gather(missed);
  std::vector<std::string> names;
  for (std::size_t i = 0; i < watches.size(); ++i) {
    const auto missed_there = [i](const auto& theirs) { return i < theirs.size() && theirs[i]; };
    if (std::all_of(all.begin(), all.end(), missed_there)) names.push_back(watches[i]->name);
  }
  if (names.empty()) return;
  const std::size_t shown = std::min<std::size_t>(names.size(), 4);
  throw Error(fmt::format(
      "{} parameter(s) got no gradient in any step, so they were not trained: {}{}. Use their "
      "layers for the loss inside the function given to step(), or leave them out of the optimiser",
      names.size(), fmt::join(std::span(names).first(shown), ", "),
      shown < names.size() ? " and more" : ""));
}

}  // namespace halograph
