#include <halograph/tasks/links/history.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_set>

#include <halograph/kernels/random.hpp>

#include "links/channels.hpp"

namespace halograph {
namespace {

using namespace link_channels;
using kernels::mix;

struct Contact {
  std::int32_t step = 0;
  std::int32_t other = 0;
  float weight = 0;
  bool outgoing = false;
};

/// Of a list in order of time.
std::span<const Contact> before(const std::vector<Contact>& all, std::int64_t step) {
  return {all.begin(), std::ranges::lower_bound(all, step, {}, &Contact::step)};
}

float freshness(const Contact& contact, std::int64_t step) {
  return 1 / static_cast<float>(step - contact.step);
}

}  // namespace

struct LinkHistory::Data {
  std::vector<Snapshot> graphs;
  std::vector<std::vector<NodePair>> links{};
  std::vector<std::vector<Contact>> contacts{};           ///< For each node, in order of time.
  std::vector<std::vector<Contact>> firsts{};             ///< The first with each other node.
  std::vector<std::array<float, decays.size()>> faded{};  ///< By age, from 0 for the last step.

  void count(const Contact& contact, std::int64_t step, float* channels) const {
    float* counts = channels + (contact.outgoing ? sent : received);
    for (const float share : faded[step - 1 - contact.step]) *counts++ += share * contact.weight;
  }

  /// `[nodes, node_channels]`, from the steps before `step`.
  [[nodiscard]] std::vector<float> describe_nodes(std::int64_t step) const {
    std::vector<float> x(contacts.size() * node_channels);
    for (std::size_t node = 0; node < contacts.size(); ++node) {
      const std::span<const Contact> own = before(contacts[node], step);
      if (own.empty()) continue;
      float* row = &x[node * node_channels];
      for (const Contact& contact : own) count(contact, step, row);
      row[link_channels::contacts] = static_cast<float>(before(firsts[node], step).size());
      for (int k = 0; k <= link_channels::contacts; ++k) row[k] = std::log1p(row[k]);
      row[last_active] = freshness(own.back(), step);
      row[first_active] = freshness(own.front(), step);
      row[ever_active] = 1;
    }
    return x;
  }

  /// For pairs with one source. `places` has -1 for each node, before and after.
  void describe_pairs(std::span<const NodePair> pairs, std::int64_t step,
                      std::vector<std::int32_t>& places, float* rows) const {
    const std::int32_t source = number(pairs[0].source);
    for (std::int32_t i = 0; i < std::ssize(pairs); ++i) places[number(pairs[i].target)] = i;
    for (const Contact& contact : before(contacts[source], step)) {
      if (places[contact.other] < 0) continue;
      float* row = rows + places[contact.other] * pair_channels;
      count(contact, step, row);
      row[contact.outgoing ? last_sent : last_received] = freshness(contact, step);
    }
    for (const Contact& middle : before(firsts[source], step)) {
      const std::span<const Contact> further = before(firsts[middle.other], step);
      const float rarity = 1 / std::log(1 + static_cast<float>(further.size()));
      for (const Contact& end : further) {
        if (places[end.other] < 0) continue;
        float* row = rows + places[end.other] * pair_channels;
        row[common] += 1;
        row[rare_common] += rarity;
        row[new_common] += freshness(middle, step) * freshness(end, step);
      }
    }
    for (std::int32_t i = 0; i < std::ssize(pairs); ++i) {
      float* row = rows + i * pair_channels;
      // A pair that is given twice was counted at its last place.
      const std::int32_t place = places[number(pairs[i].target)];
      if (place != i) std::copy_n(rows + place * pair_channels, pair_channels, row);
      for (int k = 0; k < unanswered; ++k) row[k] = row[k] > 0 ? std::log1p(row[k]) : 0;
      row[unanswered] = row[last_received] > row[last_sent] ? 1 : 0;
      row[loop] = pairs[i].source == pairs[i].target ? 1 : 0;
    }
    for (const NodePair& pair : pairs) places[number(pair.target)] = -1;
  }

  /// Calls `add(other node, how much it counts)`. Recent contacts count most, and none for nothing.
  template <class Add>
  void weigh_contacts(std::size_t node, std::int64_t step, const Add& add) const {
    for (const Contact& contact : before(contacts[node], step))
      add(contact.other, freshness(contact, step));
  }
};

LinkHistory::LinkHistory(const Dataset& dataset) {
  dataset.validate();
  if (dataset.independent)
    throw Error("links are predicted in one series, but the data has independent sequences");
  const Sequence& series = dataset.sequences[0];
  if (series.graphs.size() < 2) {
    throw Error(
        "predicting links needs a graph for each step, but the data's never changes: prepare it "
        "from `events`, or from edges with times");
  }
  Data data{series.graphs.all()};
  data.contacts.resize(series.nodes());
  std::array<float, decays.size()> shares{1, 1, 1, 1};
  for (std::int32_t step = 0; step < std::ssize(data.graphs); ++step) {
    std::vector<NodePair>& pairs = data.links.emplace_back();
    for (const Edge& edge : data.graphs[step].edges()) {
      const auto weight = static_cast<float>(edge.weight);
      data.contacts[number(edge.source)].push_back({step, number(edge.target), weight, true});
      data.contacts[number(edge.target)].push_back({step, number(edge.source), weight, false});
      pairs.push_back({edge.source, edge.target});
    }
    std::ranges::sort(pairs);
    pairs.erase(std::unique(pairs.begin(), pairs.end()), pairs.end());
    data.faded.push_back(shares);
    // Subnormal numbers are slow.
    for (std::size_t k = 0; k < decays.size(); ++k)
      shares[k] = shares[k] < 1e-30F ? 0 : shares[k] * decays[k];
  }
  data.firsts.resize(series.nodes());
  for (std::int32_t node = 0; node < series.nodes(); ++node) {
    std::unordered_set<std::int32_t> met = {node};
    std::ranges::copy_if(data.contacts[node], std::back_inserter(data.firsts[node]),
                         [&](const Contact& contact) { return met.insert(contact.other).second; });
  }
  data_ = std::make_shared<const Data>(std::move(data));
}

std::int64_t LinkHistory::steps() const { return std::ssize(data_->graphs); }

std::int32_t LinkHistory::nodes() const { return data_->graphs[0].nodes(); }

const std::vector<NodePair>& LinkHistory::links(std::int64_t step) const {
  if (step < 0 || step >= steps())
    throw Error(fmt::format("there is no step {} among the data's {}", step, steps()));
  return data_->links[step];
}

LinkHistory::Sample LinkHistory::sample(std::int64_t step, int sources, int negatives,
                                        std::uint64_t key) const {
  if (sources < 1 || negatives < 1) throw Error("a sample needs at least one source and negative");
  const std::vector<NodePair>& all = links(step);
  std::vector<NodeId> chosen;
  for (const NodePair& link : all) {
    if (chosen.empty() || chosen.back() != link.source) chosen.push_back(link.source);
  }
  std::ranges::sort(chosen, {}, [key](NodeId node) { return mix(key, number(node)); });
  chosen.resize(std::min<std::size_t>(chosen.size(), sources));

  const float third = static_cast<float>(negatives) / 3;
  std::vector<float> usual(nodes());
  for (std::int32_t node = 0; node < nodes(); ++node)
    data_->weigh_contacts(node, step,
                          [&](std::int32_t /*other*/, float weight) { usual[node] += weight; });
  const float activity = std::max(std::accumulate(usual.begin(), usual.end(), 0.0F), 1e-9F);
  for (float& chance : usual)
    chance = third * (chance / activity + 1 / static_cast<float>(nodes()));

  Sample sample;
  std::vector<float> chances;
  for (const NodeId source : chosen) {
    chances = usual;
    float total = 0;
    data_->weigh_contacts(number(source), step,
                          [&](std::int32_t /*other*/, float weight) { total += weight; });
    data_->weigh_contacts(number(source), step, [&](std::int32_t other, float weight) {
      chances[other] += third * weight / total;
    });
    const std::uint64_t of_source = mix(~key, number(source));
    auto link = std::ranges::lower_bound(all, source, {}, &NodePair::source);
    for (std::int32_t target = 0; target < nodes(); ++target) {
      const NodePair pair{source, NodeId{target}};
      const bool linked = link != all.end() && *link == pair;
      if (linked) ++link;
      if (!linked && kernels::uniform(mix(of_source, target)) >= chances[target]) continue;
      sample.pairs.push_back(pair);
      sample.labels.push_back(linked ? 1 : 0);
      sample.chances.push_back(std::min(chances[target], 1.0F));
    }
  }
  return sample;
}

std::vector<Frame> LinkHistory::frames(std::int64_t step, int window, const Sample& sample) const {
  const std::vector<NodePair>& pairs = sample.pairs;
  if (step < 0 || step > steps())
    throw Error(
        fmt::format("links can be scored for steps 0 to {}, but not for {}", steps(), step));
  if (window < 1 || (!sample.chances.empty() && sample.chances.size() != pairs.size()))
    throw Error(
        "frames of links need a window of at least 1, and a chance for each pair or for none");
  std::vector<Frame> frames(window + 1);
  for (std::int64_t i = 0, at = step - window; i < window; ++i, ++at) {
    Frame& frame = frames[i];
    frame.x = data_->describe_nodes(at + 1);
    if (at < 0) continue;
    const EdgeView& edges = data_->graphs[at].edges();
    for (const std::span<const NodeId> ends : {edges.sources(), edges.targets()}) {
      for (const NodeId node : ends) frame.edge_index.push_back(number(node));
    }
    for (const Edge& edge : edges) frame.edge_weight.push_back(static_cast<float>(edge.weight));
    frame.edge_features.resize(edges.size() * pair_channels);
  }

  Frame& last = frames.back() = {.x = frames[window - 1].x, .y = sample.labels};
  for (const auto end : {&NodePair::source, &NodePair::target}) {
    for (const NodePair& pair : pairs) {
      const std::int32_t node = number(pair.*end);
      if (node < 0 || node >= nodes())
        throw Error(
            fmt::format("a pair has the node {}, but the data has {} nodes", node, nodes()));
      last.edge_index.push_back(node);
    }
  }
  last.edge_features.resize(pairs.size() * pair_channels);
  std::vector<std::int32_t> places(nodes(), -1);
  for (auto first = pairs.begin(); first != pairs.end();) {
    const auto end = std::find_if(
        first, pairs.end(), [&](const NodePair& pair) { return pair.source != first->source; });
    data_->describe_pairs({first, end}, step, places,
                          &last.edge_features[(first - pairs.begin()) * pair_channels]);
    first = end;
  }
  for (std::size_t i = 0; i < sample.chances.size(); ++i)
    last.edge_features[i * pair_channels + log_chance] = std::log(sample.chances[i]);
  return frames;
}

}  // namespace halograph
