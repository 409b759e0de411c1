#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include <halograph/models/channels.hpp>
#include <halograph/train/options.hpp>

namespace halograph {

Channels channels_of(std::int64_t features, std::int64_t targets, std::int64_t known,
                     std::int64_t horizon, bool own_units) {
  const Channels channels{features, targets == 0 ? features - known : targets, known, horizon,
                          own_units};
  if (known >= 0 && channels.targets > 0 && channels.targets + known <= features) return channels;
  throw Error(fmt::format("of {} feature(s), {} cannot be forecast while {} are known in advance",
                          features, std::max<std::int64_t>(targets, 1), known));
}

void require_levels(const std::vector<double>& levels) {
  for (std::size_t i = 0; i < levels.size(); ++i) {
    if (levels[i] > (i == 0 ? 0 : levels[i - 1]) && levels[i] < 1) continue;
    throw OptionError(
        "quantiles",
        fmt::format("must differ and lie between 0 and 1, as 0.1,0.5,0.9 do, but are {}",
                    fmt::join(levels, ",")));
  }
}

}  // namespace halograph
