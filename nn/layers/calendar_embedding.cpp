#include <fmt/format.h>

#include <halograph/core/user_ops.hpp>
#include <halograph/kernels/layer_kernels.hpp>
#include <halograph/nn/calendar_embedding.hpp>
#include <halograph/parallel/rows.hpp>

#include "layers/fused_parts.hpp"

namespace halograph {

CalendarEmbedding::CalendarEmbedding(Context& ctx, const Options& options) {
  constexpr int weekdays = 7;
  const std::string name = name_or(ctx, options.name, "calendar");
  require_size(name, "channels", options.channels);
  require_size(name, "slots", options.slots);
  const auto table = [&](const char* part, std::int64_t rows) {
    return add_parameter(ctx, name + part, {rows, options.channels},
                         glorot(rows, options.channels));
  };
  time_of_day_ = table(".time_of_day", options.slots);
  weekday_ = table(".weekday", weekdays);
}

Tensor CalendarEmbedding::operator()(const Placement& rows, const Tensor& calendar) const {
  rows.require_features("CalendarEmbedding", calendar);
  if (calendar.dim(-1) != 4) {
    throw Error(fmt::format("CalendarEmbedding: needs the calendar's 4 channels, but got shape {}",
                            to_string(calendar.shape())));
  }
  // One node tells a sample's time, unless the samples lie along the rows.
  const bool one_time = !rows.joined() && rows.rows() > 0;
  const Tensor times = dense(slice(local(calendar.detach()), -3, 0, one_time ? 1 : rows.rows()));
  const std::int64_t count = times.view().rows;
  Shape shape = times.shape();
  shape.back() = 2 * weekday_.dim(1);
  const Tensor found = run_kernel(kernels::calendar_kernel(false), {times, time_of_day_, weekday_},
                                  {count * (shape.back() + 2)});
  const Tensor both =
      Result::of("CalendarEmbedding", {time_of_day_},
                 slice(found, 0, count * shape.back()).reshape(shape))
          .with_backward([found, day = time_of_day_, size = time_of_day_.size() + weekday_.size(),
                          own = std::vector{Gradient(time_of_day_), Gradient(weekday_)}](
                             const Tensor& upstream) {
            hand_out(run_kernel(kernels::calendar_kernel(true), {upstream, day, found}, {size}),
                     own);
          });
  shape.end()[-3] = rows.rows();
  return broadcast(both, shape, Sharding::whole()).with_sharding(confirmed(calendar.sharding()));
}

}  // namespace halograph
