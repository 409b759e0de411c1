#include "stream/recent.hpp"

#include <algorithm>
#include <cmath>

#include <halograph/datasets/stored_parts.hpp>

namespace halograph {

bool Recent::has_reading(std::int64_t features, std::int64_t targets) const {
  const auto has_one = [&](const std::vector<float>& cells) {
    for (std::int64_t cell = 0; cell < std::ssize(cells); ++cell) {
      if (cell % features < targets && !std::isnan(cells[cell])) return true;
    }
    return false;
  };
  return has_one(before) || std::ranges::any_of(readings, has_one);
}

void Recent::add(std::vector<float> values, Snapshot graph) {
  readings.push_back(std::move(values));
  graphs.push_back(std::move(graph));
  ++pushed;
}

void Recent::drop_oldest() {
  for (std::size_t cell = 0; cell < before.size(); ++cell) {
    if (!std::isnan(readings.front()[cell])) before[cell] = readings.front()[cell];
  }
  readings.pop_front();
  graphs.pop_front();
}

void Recent::write(Hdf5File& file) const {
  file.set("start", start);
  file.set("pushed", pushed);
  file.write("before", before);
  std::vector<float> all;
  for (const std::vector<float>& step : readings) all.insert(all.end(), step.begin(), step.end());
  file.write("readings", all, {kept(), std::ssize(before)});
  if (kept() > 0) write_graphs(file, "graph", {graphs.begin(), graphs.end()});
}

Recent Recent::read(const Hdf5File& file, std::int64_t nodes, std::int64_t features) {
  Recent recent{file.number("start"), 0, file.read<float>("before")};
  const std::int64_t cells = nodes * features;
  const std::vector<float> all = file.read<float>("readings");
  const auto graphs =
      file.has("graph") ? read_graphs(file, "graph", nodes) : std::vector<Snapshot>();
  if (std::ssize(recent.before) != cells || std::ssize(all) != std::ssize(graphs) * cells)
    file.reject("its readings do not fit its nodes and graphs");
  for (std::int64_t step = 0; step < std::ssize(graphs); ++step)
    recent.add({all.begin() + step * cells, all.begin() + (step + 1) * cells}, graphs[step]);
  recent.pushed = file.number("pushed");
  if (recent.pushed < recent.kept() || (recent.pushed > 0 && graphs.empty()))
    file.reject("its count of steps does not fit its readings");
  return recent;
}

}  // namespace halograph
