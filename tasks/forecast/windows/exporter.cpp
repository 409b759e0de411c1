#include "forecast/windows/exporter.hpp"

#include <algorithm>
#include <map>

#include "forecast/scores/baselines.hpp"

namespace halograph {

Prediction Windows::Exporter::at_rest(std::size_t sequence, std::int64_t origin) {
  const Channels& channels = data_.channels();
  const std::int64_t nodes = data_.dataset.sequences[sequence].nodes();
  Prediction found{sequence, data_.time_of(sequence, origin),
                   std::vector<double>(nodes * data_.predicted(), NAN),
                   std::vector<double>(nodes * channels.outputs(), NAN)};
  if (!data_.options.idle) return found;
  const SeriesReader& reader = data_.reader;
  if (std::exchange(judged_, sequence) != sequence) {
    columns_.clear();
    columns_.reserve(nodes * channels.targets);
    for (const NodeId node : all_nodes(nodes)) {
      for (std::int64_t target = 0; target < channels.targets; ++target)
        columns_.push_back(reader.judge(sequence, reader.column(sequence, node, target)));
    }
  }
  const std::int64_t width = data_.predicted() / channels.horizon;
  for (const JudgedColumn& column : columns_) {
    const double value = Baselines::at_rest(reader, column, origin);
    for (std::int64_t ahead = 0; ahead < channels.horizon; ++ahead) {
      const std::int64_t row = ahead * nodes + number(column.node);
      found.truth[row * channels.targets + column.feature] = column.truth(origin + ahead);
      for (std::int64_t i = column.feature; i < width; i += channels.targets)
        found.values[row * width + i] = value;
    }
  }
  return found;
}

void Windows::Exporter::pass_idle_origins(std::size_t sequence, std::int64_t origin) {
  if (!data_.options.idle || !data_.ctx.is_main()) return;
  for (auto [i, at] = next_; i <= sequence && i < data_.dataset.sequences.size(); ++i, at = 0) {
    const Range origins = origins_in(data_.dataset, i, part_, data_.size());
    for (at = std::max(at, origins.begin); at < (i < sequence ? origins.end : origin); ++at)
      take_(at_rest(i, at));
  }
  next_ = {sequence, origin + 1};
}

void Windows::Exporter::add(const Predicted& predicted) {
  const Channels& channels = data_.channels();
  // A node's row is its prediction, and then its readings.
  const std::int64_t width = data_.predicted() + channels.outputs();
  std::vector<std::array<std::int32_t, 3>> places;
  std::vector<double> rows;
  const std::vector<double> values = predicted.values();
  const std::vector<double> truth = predicted.truth();
  for (const Predicted::Sample& sample : predicted.samples) {
    rows.resize(rows.size() + sample.nodes.size() * width);
    for (std::int64_t node = 0; node < std::ssize(sample.nodes); ++node) {
      const std::int64_t row = predicted.row_of(sample, node);
      double* next = std::copy_n(&values[row * data_.predicted()], data_.predicted(),
                                 &rows[places.size() * width]);
      std::copy_n(&truth[row * channels.outputs()], channels.outputs(), next);
      places.push_back(
          {sample.sequence, static_cast<std::int32_t>(sample.origin), number(sample.nodes[node])});
    }
  }
  const auto all_places = data_.ctx.all_gather(places);
  const auto all_rows = data_.ctx.all_gather(rows);
  if (!data_.ctx.is_main()) return;

  std::map<std::pair<std::int32_t, std::int32_t>,
           std::vector<std::pair<std::int32_t, const double*>>>
      by_origin;
  for (std::size_t rank = 0; rank < all_places.size(); ++rank) {
    for (std::size_t i = 0; i < all_places[rank].size(); ++i) {
      const auto [sequence, origin, node] = all_places[rank][i];
      by_origin[{sequence, origin}].emplace_back(node, &all_rows[rank][i * width]);
    }
  }
  const std::int64_t blocks = data_.predicted() / channels.outputs();
  for (const auto& [place, own] : by_origin) {
    pass_idle_origins(place.first, place.second);
    Prediction found = at_rest(place.first, place.second);
    const std::int64_t nodes = data_.dataset.sequences[place.first].nodes();
    for (const auto& [node, row] : own) {
      for (std::int64_t i = 0; i < channels.outputs(); ++i) {
        const std::int64_t line = i / channels.targets * nodes + node;
        const std::int64_t target = i % channels.targets;
        found.truth[line * channels.targets + target] = row[data_.predicted() + i];
        for (std::int64_t block = 0; block < blocks; ++block)
          found.values[(line * blocks + block) * channels.targets + target] =
              row[block * channels.outputs() + i];
      }
    }
    take_(found);
  }
}

}  // namespace halograph
