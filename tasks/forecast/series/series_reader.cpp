#include "forecast/series/series_reader.hpp"

#include <algorithm>
#include <utility>

#include <halograph/graph/host_threads.hpp>

#include "forecast/series/node_profiles.hpp"

namespace halograph {
namespace {

/// What a pass holds for a reading in a column, in all its forms, and for a cell's results.
constexpr std::int64_t bytes_a_reading = 32;
constexpr std::int64_t bytes_a_cell = 4096;
/// Only a read of columns gains from more room than this, since a file is laid out by steps.
constexpr std::size_t ample_bytes = std::size_t{64} << 20U;

/// One of `parts` equal stretches of the nodes, ascending.
std::vector<NodeId> stretch_of(std::vector<NodeId> nodes, std::int64_t part, std::int64_t parts) {
  std::ranges::sort(nodes);
  const std::int64_t count = std::ssize(nodes);
  return {nodes.begin() + count * part / parts, nodes.begin() + count * (part + 1) / parts};
}

}  // namespace

std::vector<std::uint8_t> on_any_rank(Context& ctx, std::vector<std::uint8_t> flags) {
  for (const auto& theirs : ctx.all_gather(flags))
    std::transform(flags.begin(), flags.end(), theirs.begin(), flags.begin(), std::bit_or());
  return flags;
}

SeriesReader::SeriesReader(Context& ctx, const Dataset& dataset, const std::vector<NodeId>* nodes,
                           const std::optional<Scaler>& scaler, const Options& options)
    : ctx_(ctx), dataset_(dataset), options_(options), signs_(channels().features) {
  if (!dataset_.independent) {
    share_ = nodes != nullptr
                 ? stretch_of(*nodes, ctx.replica(), ctx.grid().replicas)
                 : stretch_of(all_nodes(dataset_.nodes()), ctx.rank(), ctx.grid().ranks());
  }
  for (std::size_t i = 0; options.idle && i < dataset_.sequences.size(); ++i)
    active_.emplace_back(dataset_.sequences[i].readings, *options.idle);
  const ExtraInputs& extra = options.extra;
  for (const Sequence& sequence : dataset.sequences) {
    if (!extra.node_features.empty()) {
      statics_.push_back(
          encode_node_features(extra.node_features, dataset.node_features, sequence.node_features));
    }
    if (!extra.covariates.empty()) {
      covariates_.push_back(
          std::make_shared<Covariates>(extra.covariates, dataset.covariates, sequence.covariates));
    }
  }
  scaler_ = scaler ? *scaler : fit_scaler(nodes);
  require_scaler(scaler_, dataset_.features.size());
  if (!dataset_.independent) places_ = places_in(scaler_, dataset_.sequences[0].node_ids);
  for (std::size_t i = 0; i < active_.size(); ++i)
    active_[i].find_waypoints(fresh(i, all_nodes(dataset_.sequences[i].nodes())), channels());
  if (scaler_.fixed()) signs_ = find_signs();
  if (options.rules && !scaler)
    scaler_.rules = std::make_shared<const Rules>(Rules::fit(*this, places_));
}

/// Nodes that come and go get no profiles of their own, since most are new when they are forecast.
/// They are measured round their active steps, which is where a model sees them.
Scaler SeriesReader::fit_scaler(const std::vector<NodeId>* nodes) const {
  const std::int64_t features = channels().features;
  const WindowSize size = options_.size;
  std::vector<std::int64_t> starts = {0};
  starts.reserve(dataset_.sequences.size() + 1);
  for (std::size_t i = 0; i < dataset_.sequences.size(); ++i) {
    const bool trains = steps_in(dataset_, i, Part::train).size() > 0;
    starts.push_back(starts.back() + (trains ? dataset_.sequences[i].nodes() : 0));
  }
  RowCollector<Profile> profiles(1);
  each_column(features, [&](std::size_t i) -> Pass {
    return {steps_in(dataset_, i, Part::train).size(), [&, i](const Column& column) -> Pass::Merge {
              if (column.entries() == 0) return {};
              return [&, place = (starts[i] + number(column.node)) * features + column.feature,
                      profile = profile_of(column.with_idle_steps(size.window), size.window,
                                           size.horizon)] { profiles.add(place, &profile); };
            }};
  });
  const bool by_node = !dataset_.independent && !options_.idle;
  if (by_node && options_.profiles_on_main_rank)
    return scaler_on_main_rank(ctx_, profiles, features, dataset_.sequences[0].node_ids, *nodes);
  return scaler_from(profiles.collect(ctx_, starts.back() * features), features,
                     by_node ? dataset_.sequences[0].node_ids : std::vector<std::string>());
}

Scaler SeriesReader::release_scaler(std::span<const NodeId> nodes) {
  if (places_.empty()) return scaler_;
  Scaler own{scaler_.mean, scaler_.scale, scaler_.features};
  const std::int64_t features = std::ssize(own.features);
  own.node_ids.reserve(nodes.size());
  own.nodes.reserve(nodes.size() * features);
  std::vector<std::int32_t> places(places_.size(), -1);
  const NodeProfiles profiles(scaler_, places_, nodes);
  for (std::int32_t row = 0; row < std::ssize(nodes); ++row) {
    places[number(nodes[row])] = row;
    own.node_ids.push_back(dataset_.sequences[0].node_ids[number(nodes[row])]);
    for (std::int64_t k = 0; k < features; ++k) own.nodes.push_back(profiles.at(row, k));
  }
  if (scaler_.rules) {
    own.rules = std::make_shared<const Rules>(
        scaler_.rules->of_places(pick_rows(places_, std::ssize(places_), 1, nodes)));
  }
  places_ = std::move(places);
  return std::exchange(scaler_, std::move(own));
}

/// A fixed scaler does not say which nodes have been below 0, so there one speaks for all.
std::vector<std::uint8_t> SeriesReader::find_signs() const {
  std::vector<std::uint8_t> signs(channels().features);
  each_column(channels().targets, [&](std::size_t i) -> Pass {
    return {dataset_.sequences[i].steps(), [&, i](Column column) -> Pass::Merge {
              const JudgedColumn judged = judge(i, std::move(column));
              if (judged.track().floored) return {};
              return [&, feature = judged.feature] { signs[feature] = 1; };
            }};
  });
  return on_any_rank(ctx_, signs);
}

Cells SeriesReader::fresh(std::size_t sequence, std::span<const NodeId> nodes) const {
  Cells cells = scaled(sequence, nodes);
  if (statics_.empty()) return cells;
  cells.statics = std::make_shared<const std::vector<float>>(pick_rows(
      statics_[sequence], dataset_.sequences[sequence].nodes(), channels().statics, nodes));
  return cells;
}

Cells SeriesReader::scaled(std::size_t sequence, std::span<const NodeId> nodes) const {
  if (!dataset_.independent) return cells_of(scaler_, places_, nodes);
  if (ids_of(scaler_).empty()) return cells_of(scaler_, {}, nodes);
  std::vector<std::string> ids;
  ids.reserve(nodes.size());
  for (const NodeId node : nodes)
    ids.push_back(dataset_.sequences[sequence].node_ids[number(node)]);
  return cells_of(scaler_, places_in(scaler_, ids), all_nodes(std::ssize(nodes)));
}

std::int64_t SeriesReader::steps_at_once(std::int64_t nodes) const {
  const std::int64_t step = (nodes * channels().features + 1) * 2 * std::int64_t{sizeof(double)};
  const auto room = static_cast<std::int64_t>(std::min(options_.buffer_bytes, ample_bytes));
  return std::max<std::int64_t>(room / step, 1);
}

void SeriesReader::advance(std::size_t sequence, std::span<const NodeId> nodes, Range steps,
                           Cells& cells) const {
  // Each thread reads a block of steps, and then all of them take one block after another.
  const std::int64_t most = steps_at_once(std::ssize(nodes));
  const std::int64_t each = std::max<std::int64_t>(most / host_threads(), 1);
  for (std::int64_t first = steps.begin; first < steps.end && !nodes.empty(); first += most) {
    const std::int64_t end = std::min(first + most, steps.end);
    std::vector<Reals> blocks((end - first + each - 1) / each);
    for_each_task(std::ssize(blocks), (end - first) * std::ssize(nodes), [&](std::int64_t i) {
      blocks[i] = read(sequence, nodes, {first + i * each, std::min(first + (i + 1) * each, end)});
    });
    cells.take(blocks, channels());
  }
}

Cells SeriesReader::cells_at(std::size_t sequence, std::span<const NodeId> nodes,
                             std::int64_t step) const {
  Cells cells = fresh(sequence, nodes);
  if (const ActiveSeries* lists = active(sequence)) {
    lists->advance(nodes, step, cells);
  } else {
    advance(sequence, nodes, {0, step}, cells);
  }
  return cells;
}

Reals SeriesReader::read(std::size_t sequence, std::span<const NodeId> nodes, Range steps) const {
  if (const ActiveSeries* lists = active(sequence)) return lists->read(nodes, steps);
  return dataset_.sequences[sequence].readings.read_stored(nodes, steps);
}

LocalSeries SeriesReader::series(std::size_t sequence, Cells cells, Range steps,
                                 Reals readings) const {
  LocalSeries made(channels(), dataset_.cadence, dataset_.sequences[sequence].start,
                   std::move(cells), steps.begin);
  made.set_bounds(options_.bounds);
  made.allow_signs(signs_);
  made.show_weekday(options_.extra.weekday);
  if (!covariates_.empty()) made.set_covariates(covariates_[sequence]);
  made.append(std::move(readings), steps.size());
  return made;
}

Column SeriesReader::column(std::size_t sequence, NodeId node, std::int64_t feature) const {
  const std::int64_t end = dataset_.sequences[sequence].steps();
  if (const ActiveSeries* lists = active(sequence)) return lists->column(node, feature, end);
  const std::vector<double> all = reals_as<double>(read(sequence, {&node, 1}, {0, end}));
  const NodeId wanted{static_cast<std::int32_t>(feature)};
  return {node, feature, end, {}, {}, pick_rows(all, channels().features, 1, {&wanted, 1})};
}

JudgedColumn SeriesReader::judge(std::size_t sequence, Column column) const {
  const std::int64_t feature = column.feature;
  const Cells cells = scaled(sequence, {&column.node, 1});
  return {std::move(column), cells.tracks[feature], cells.plausible[feature],
          channels().is_known(feature)};
}

std::vector<NodeId> SeriesReader::share_of(std::size_t sequence) const {
  if (!dataset_.independent) return share_;
  const bool mine = static_cast<int>(sequence % ctx_.grid().ranks()) == ctx_.rank();
  return all_nodes(mine ? dataset_.sequences[sequence].nodes() : 0);
}

/// Some nodes of one sequence, which are read together.
struct SeriesReader::Run {
  std::size_t sequence = 0;
  Pass pass;
  std::vector<NodeId> nodes;
  Reals readings{};
};

std::vector<Column> SeriesReader::columns_of(const Run& run, Range rows,
                                             std::int64_t features) const {
  const ActiveSeries* lists = active(run.sequence);
  const std::int64_t end = run.pass.end;
  std::vector<Column> columns;
  columns.reserve(rows.size() * features);
  for (const NodeId node : std::span(run.nodes).subspan(rows.begin, rows.size())) {
    for (std::int64_t k = 0; k < features; ++k) {
      columns.push_back(lists != nullptr ? lists->column(node, k, end)
                                         : Column{node, k, end, {}, {}, std::vector<double>(end)});
    }
  }
  const auto copy = [&](const auto& values) {
    for (std::int64_t step = 0; step < end; ++step) {
      auto next =
          values.begin() + (step * std::ssize(run.nodes) + rows.begin) * channels().features;
      for (std::int64_t row = 0; row < rows.size(); ++row, next += channels().features) {
        for (std::int64_t k = 0; k < features; ++k)
          columns[row * features + k].values[step] = next[k];
      }
    }
  };
  if (lists == nullptr) std::visit(copy, run.readings);
  return columns;
}

/// Half of the buffer is for the columns that are at work, and for their results.
void SeriesReader::measure(std::vector<Run>& runs, std::int64_t features) const {
  const auto room = static_cast<std::int64_t>(std::min(options_.buffer_bytes / 2, ample_bytes));
  std::vector<std::pair<const Run*, Range>> groups;
  std::int64_t held = 0;
  const auto finish = [&] {
    std::vector<std::vector<Pass::Merge>> merges(groups.size());
    for_each_task(std::ssize(groups), held / bytes_a_reading, [&](std::int64_t i) {
      const auto [run, rows] = groups[i];
      for (Column& column : columns_of(*run, rows, features)) {
        if (Pass::Merge merge = run->pass.measure(std::move(column)))
          merges[i].push_back(std::move(merge));
      }
    });
    for (const std::vector<Pass::Merge>& group : merges) {
      for (const Pass::Merge& merge : group) merge();
    }
    groups.clear();
    held = 0;
  };
  for (Run& run : runs) {
    if (active_.empty()) run.readings = read(run.sequence, run.nodes, {0, run.pass.end});
    const std::int64_t node_bytes =
        features * (bytes_a_cell + (active_.empty() ? bytes_a_reading * run.pass.end : 0));
    // Neighbouring nodes are copied out together, since they share lines of the cache.
    const std::int64_t together =
        std::clamp<std::int64_t>(room / node_bytes / host_threads(), 1, 16);
    for (std::int64_t row = 0; row < std::ssize(run.nodes); row += together) {
      const Range rows{row, std::min(row + together, std::ssize(run.nodes))};
      if (held + rows.size() * node_bytes > room) finish();
      groups.emplace_back(&run, rows);
      held += rows.size() * node_bytes;
    }
  }
  finish();
  runs.clear();
}

void SeriesReader::each_column(std::int64_t features,
                               const std::function<Pass(std::size_t sequence)>& pass_of,
                               const std::function<bool()>& enough) const {
  const auto most = static_cast<std::int64_t>(options_.buffer_bytes / 2);
  // A few columns are often enough.
  std::int64_t room = enough ? std::min<std::int64_t>(most, ample_bytes / 64) : most;
  std::vector<Run> runs;
  std::int64_t held = 0;
  for (std::size_t i = 0; i < dataset_.sequences.size(); ++i) {
    const std::vector<NodeId> nodes = share_of(i);
    const Pass pass = nodes.empty() ? Pass() : pass_of(i);
    if (pass.end == 0) continue;
    const std::int64_t reading = dataset_.sequences[i].readings.holds_doubles() ? 8 : 4;
    const std::int64_t node_bytes =
        reading * channels().features * (active_.empty() ? pass.end : 1);
    for (auto first = nodes.begin(); first != nodes.end();) {
      const std::int64_t count =
          std::clamp<std::int64_t>((room - held) / node_bytes, 1, nodes.end() - first);
      runs.push_back({i, pass, {first, first + count}});
      first += count;
      held += count * node_bytes + bytes_a_cell;
      if (held + node_bytes <= room && runs.size() * bytes_a_cell < ample_bytes) continue;
      measure(runs, features);
      held = 0;
      if (enough && enough()) return;
      room = most;
    }
  }
  measure(runs, features);
}

}  // namespace halograph
