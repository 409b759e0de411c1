#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include <utility>

#include <halograph/forecast/channels.hpp>
#include <halograph/kernels/error.hpp>

namespace halograph {

Channels channels_of(std::int64_t features, std::int64_t targets, std::int64_t known,
                     std::int64_t horizon) {
  const Channels channels{features, targets == 0 ? features - known : targets, known, horizon};
  if (known >= 0 && channels.targets > 0 && channels.targets + known <= features) return channels;
  throw Error(fmt::format("of {} feature(s), {} cannot be forecast while {} are known in advance",
                          features, std::max<std::int64_t>(targets, 1), known));
}

void require_levels(const std::vector<double>& levels) {
  for (std::size_t i = 0; i < levels.size(); ++i) {
    if (levels[i] > (i == 0 ? 0 : levels[i - 1]) && levels[i] < 1) continue;
    throw Error(
        fmt::format("quantiles must differ and lie between 0 and 1, as 0.1,0.5,0.9 do, but are {}",
                    fmt::join(levels, ",")));
  }
}

Dataset with_features(Dataset dataset, const std::vector<std::string>& names) {
  if (dataset.features == names) return dataset;
  const std::vector<std::string> given = std::exchange(dataset.features, names);
  std::vector<std::size_t> order;
  for (const std::string& name : names) {
    order.push_back(std::find(given.begin(), given.end(), name) - given.begin());
    if (order.back() < given.size()) continue;
    throw Error(
        fmt::format("there is no feature '{}': the features are {}", name, fmt::join(given, ", ")));
  }
  for (Sequence& sequence : dataset.sequences) {
    const Readings all = sequence.readings;
    const auto read = [all, order](std::span<const NodeId> nodes) {
      const std::vector<float> whole = all.read(nodes);
      std::vector<float> values;
      values.reserve(whole.size() / all.features() * order.size());
      for (std::size_t first = 0; first < whole.size(); first += all.features()) {
        for (const std::size_t feature : order) values.push_back(whole[first + feature]);
      }
      return values;
    };
    sequence.readings = {all.steps(), all.nodes(), std::ssize(order), read};
  }
  return dataset;
}

}  // namespace halograph
