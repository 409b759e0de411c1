#include "forecast/run_facts.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include <halograph/datasets/own_graphs.hpp>
#include <halograph/parallel/agreement.hpp>

#include "saved_model.hpp"

namespace halograph {
namespace {

/// A sum over the nodes, each of which has a checksum of its series.
std::uint64_t checksum_of_series(const Readings& readings, std::size_t sequence,
                                 std::span<const NodeId> nodes) {
  std::vector<Checksum> each;
  each.reserve(nodes.size());
  for (const NodeId node : nodes) each.push_back({kernels::mix(sequence, number(node))});
  const auto add = [&](const auto& block) {
    for (auto value = block.begin(); value != block.end();) {
      for (Checksum& sum : each) {
        for (std::int64_t k = 0; k < readings.features(); ++k) sum.add_real(*value++);
      }
    }
  };
  for (const Range block : readings.blocks({0, readings.steps()}))
    std::visit(add, readings.read_stored(nodes, block));
  std::uint64_t bits = 0;
  for (const Checksum& sum : each) bits += sum.bits;
  return bits;
}

/// A sum over the steps, each of which has a checksum of its list.
std::uint64_t checksum_of_lists(const Readings& readings, std::size_t sequence, Range steps) {
  std::uint64_t bits = 0;
  for (const Range block : readings.blocks(steps)) {
    ListedReadings lists = readings.listed(block);
    const std::vector<double> values = reals_as<double>(std::move(lists.values));
    auto value = values.begin();
    for (std::int64_t step = block.begin; step < block.end; ++step) {
      Checksum sum{kernels::mix(sequence, step)};
      sum.add_real(readings.unlisted());
      for (const NodeId node : lists.nodes_at(step - block.begin)) {
        sum.add(number(node));
        for (std::int64_t k = 0; k < readings.features(); ++k) sum.add_real(*value++);
      }
      bits += sum.bits;
    }
  }
  return bits;
}

/// One of `parts` shares of the readings' checksum, which add up to the same however many they are.
std::uint64_t share_of_checksum(const Dataset& dataset, int part, int parts) {
  const auto share = [&](std::int64_t count, bool divided) {
    return divided ? Range{count * part / parts, count * (part + 1) / parts} : Range{0, count};
  };
  const bool one = dataset.sequences.size() == 1;
  const Range own = share(std::ssize(dataset.sequences), !one);
  std::uint64_t bits = 0;
  for (std::int64_t i = own.begin; i < own.end; ++i) {
    const Sequence& sequence = dataset.sequences[i];
    if (sequence.readings.sparse()) {
      bits += checksum_of_lists(sequence.readings, i, share(sequence.steps(), one));
      continue;
    }
    // A file holds the nodes in the order of their partition.
    const Range places = share(sequence.nodes(), one);
    std::vector<NodeId> nodes;
    nodes.reserve(places.size());
    for (auto at = static_cast<std::int32_t>(places.begin); at < places.end; ++at)
      nodes.push_back(sequence.partition ? sequence.partition->original(GlobalId{at}) : NodeId{at});
    bits += checksum_of_series(sequence.readings, i, nodes);
  }
  return bits;
}

template <class T>
std::string with_commas(const std::vector<T>& values) {
  return values.empty() ? "none" : fmt::to_string(fmt::join(values, ","));
}

// Model files hold the names of facts, so they must not change.

Facts facts_of(const Dataset& dataset, const Checksum& readings) {
  std::int64_t steps = 0;
  Checksum ids;
  Checksum times;
  times.add_text(dataset.cadence.zone);
  for (const Sequence& sequence : dataset.sequences) {
    steps += sequence.steps();
    times.add(sequence.start);
    for (const std::string& id : sequence.node_ids) ids.add_text(id);
  }
  Facts facts = {{"the data's number of nodes", fmt::to_string(dataset.nodes())},
                 {"the data's number of steps", fmt::to_string(steps)},
                 {"the data's step", dataset.cadence.describe()},
                 {"the data's list of features", with_commas(dataset.features)},
                 {"the checksum of the data's node ids", ids.text()},
                 {"the checksum of the data's times", times.text()},
                 {"the checksum of the data's edges", checksum_of_graphs(dataset).text()},
                 {"the checksum of the data's readings", readings.text()}};
  if (dataset.split != Split())
    facts.emplace_back("`split`", format_split(dataset.cadence, dataset.split));
  if (dataset.node_features.empty() && dataset.covariates.empty()) return facts;
  Checksum attributes;
  for (const Sequence& sequence : dataset.sequences) {
    for (const double value : sequence.node_features) attributes.add_real(value);
    for (const double value : sequence.covariates) attributes.add_real(value);
  }
  facts.emplace_back("the checksum of the data's node features and covariates", attributes.text());
  return facts;
}

/// No fact of a run, which may resume with another. But its ranks must number their rows alike.
std::string describe_partitions(const Dataset& dataset) {
  Checksum sum;
  int shards = 0;
  for (const Sequence& sequence : dataset.sequences) {
    sum.add(sequence.partition ? sequence.partition->shards() : 0);
    if (!sequence.partition) continue;
    const Partition& partition = *sequence.partition;
    shards = partition.shards();
    for (std::int32_t node = 0; node < partition.nodes(); ++node) {
      sum.add(partition.owner(NodeId{node}));
      sum.add(number(partition.global(NodeId{node})));
    }
    for (const std::int64_t degree : partition.degrees()) sum.add(degree);
  }
  return shards == 0 ? "none" : fmt::format("{} shards with the checksum {}", shards, sum.text());
}

}  // namespace

Facts facts_of_data(Context& ctx, const Dataset& dataset) {
  const std::uint64_t mine = share_of_checksum(dataset, ctx.rank(), ctx.grid().ranks());
  Checksum all;
  for (const auto& theirs : ctx.all_gather(std::vector{mine})) all.bits += theirs[0];
  return facts_of(dataset, all);
}

void require_same_data(Context& ctx, const Dataset& dataset) {
  if (process_count() == 1 || ctx.grid().ranks() == 1) return;
  Facts facts = facts_of(dataset, {share_of_checksum(dataset, 0, 1)});
  facts.emplace_back("the data's stored partition", describe_partitions(dataset));
  require_same_on_all_ranks(ctx, facts);
}

std::string checksum_of(const TrainedModel& model) {
  Checksum sum = checksum_of(model.weights);
  for (const double mean : model.scaler.mean) sum.add_real(mean);
  return sum.text();
}

void require_same_model(Context& ctx, const TrainedModel& model) {
  require_same_on_all_ranks(ctx, {{"the checksum of the model", checksum_of(model)}});
}

Facts facts_of_settings(const ModelSettings& settings) {
  using fmt::to_string;
  Facts facts = {{"`model`", settings.name}};
  for (const auto& [name, value] : settings.all_options())
    facts.emplace_back(fmt::format("`{}`", name), format_value(value));
  facts.insert(facts.end(), {{"`members`", to_string(std::max(settings.members, 1))},
                             {"`window`", to_string(settings.size.window)},
                             {"`horizon`", to_string(settings.size.horizon)},
                             {"`carry_state`", settings.carry_state ? "on" : "off"},
                             {"`quantiles`", with_commas(settings.quantiles)},
                             {"the number of `targets`", to_string(settings.targets)},
                             {"the number of `known`", to_string(settings.known)}});
  if (settings.loss != LossKind::mae) facts.emplace_back("`loss`", name_of(settings.loss));
  if (!settings.season.empty()) facts.emplace_back("`season`", with_commas(settings.season));
  if (!settings.extra.lags.empty())
    facts.emplace_back("the list of seasons that it looks back over",
                       with_commas(settings.extra.lags));
  std::vector<std::string> known;
  for (const Encoding& covariate : settings.extra.covariates) {
    if (covariate.known) known.push_back(covariate.name);
  }
  if (!known.empty()) facts.emplace_back("the list of `known` covariates", with_commas(known));
  if (settings.idle) facts.emplace_back("`idle`", to_string(*settings.idle));
  if (settings.bounds)
    facts.emplace_back("`bounds`",
                       with_commas(std::vector{settings.bounds->low, settings.bounds->high}));
  return facts;
}

}  // namespace halograph
