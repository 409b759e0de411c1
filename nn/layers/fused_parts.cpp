#include "layers/fused_parts.hpp"

#include <fmt/format.h>

namespace halograph {

FusedDropout::FusedDropout(const Placement& placement, const Tensor& x, double given_rate)
    : rows(placement),
      rate(std::bit_cast<std::uint32_t>(is_training(x.context()) ? static_cast<float>(given_rate)
                                                                 : 0.0F)),
      draw(rate > 0 ? draw_for(rows, x) : RandomDraw{{.nodes = x.dim(-3), .batch = x.dim(-2)}}) {}

void require_rate(std::string_view layer, double rate) {
  if (rate >= 0 && rate < 1) return;
  throw Error(
      fmt::format("{}: the dropout is {}, but must be at least 0 and below 1", layer, rate));
}

void hand_out(const Tensor& sums, const std::vector<Gradient>& gradients) {
  kernels::Copies copies;
  std::int64_t first = 0;
  for (const Gradient& gradient : gradients) {
    const kernels::Destination to = gradient.destination().flat();
    copies.add(sums.view().columns(std::exchange(first, first + to.view.cols), to.view.cols), to);
  }
  sums.context().run(copies);
}

}  // namespace halograph
