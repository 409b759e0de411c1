#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include <halograph/models/registry.hpp>
#include <halograph/models/seasons.hpp>
#include <halograph/nn/activations.hpp>
#include <halograph/nn/dense_graph.hpp>
#include <halograph/nn/dropout.hpp>
#include <halograph/nn/embeddings.hpp>
#include <halograph/nn/graph_gru.hpp>
#include <halograph/nn/linear.hpp>
#include <halograph/parallel/pooling.hpp>

#include "../batch_parts.hpp"
#include "../shortcuts.hpp"

// A member reads the window, what is known of the horizon and an embedding of the node. In each of
// its blocks a node then hears from its neighbours, and from the whole graph. Members differ in how
// they read the past, so that their errors differ, and validation says how far to trust each.
namespace halograph {
namespace {

constexpr int block_count = 2;
constexpr int smallest_width = 64;
constexpr int largest_width = 256;
constexpr std::int64_t message_channels = 32;
constexpr double dropout_rate = 0.1;
constexpr double embedding_bound = 0.2;
/// Lets a learned graph become selective within a few epochs.
constexpr double sharpness = 5;

/// The options that follow from the data.
struct Sizes {
  int width;
  int embedding;
  int links;

  explicit Sizes(const ModelSettings& settings)
      : width(settings.get<int>("width")),
        embedding(settings.get<int>("embedding")),
        links(settings.get<int>("links")) {}
};

/// Whether a forecast comes from one window in the nodes' own units. The others carry state, or are
/// of format version 1.
bool by_window(const ModelSettings& settings) {
  return settings.own_units && !settings.carry_state;
}

enum class Kind {
  recurrent,  ///< Diffusion GRUs read the window.
  direct,     ///< It reads all of the window's steps at once.
  local,      ///< So does this, in units that follow the window's own spread, and without lags.
};

Kind kind_of(const NetworkPlan& plan) {
  if (plan.member == 0 || !by_window(plan.settings)) return Kind::recurrent;
  return plan.member % 4 < 2 ? Kind::direct : Kind::local;
}

Tensor activate(const DeviceGraph& graph, const Tensor& x, const Tensor& residual = {}) {
  return relu_and_dropout(graph.placement(), x, dropout_rate, residual);
}

CellStack make_cells(const NetworkPlan& plan) {
  const ModelSettings& settings = plan.settings;
  std::vector<std::shared_ptr<const Cell>> cells;
  for (int layer = 1; layer <= settings.layers; ++layer) {
    cells.push_back(std::make_shared<DcrnnCell>(
        plan.context(),
        FilterCell::Options{layer == 1 ? plan.channels.inputs() : settings.hidden, settings.hidden,
                            settings.hops, fmt::format("{}cell_{}", plan.prefix, layer),
                            layer == 1 ? Sizes(settings).embedding : 0}));
  }
  return CellStack(cells);
}

/// Adds what a node hears along the edges, and over a learned graph or else as the mean of all
/// nodes.
class Block : public Module {
 public:
  Block(const NetworkPlan& plan, Sizes sizes, const std::string& name)
      : filter_{Basis::diffusion, plan.settings.hops},
        hears_itself_(by_window(plan.settings)),
        send_(plan.context(), sizes.width, message_channels, name + ".send"),
        receive_(plan.context(),
                 (filter_.terms() + 1) * message_channels + (hears_itself_ ? sizes.width : 0),
                 sizes.width, name + ".receive") {
    include(Modules{send_, receive_});
    if (sizes.links == 0) return;
    include(targets_.emplace(plan.context(), sizes.embedding, sizes.links, name + ".target"));
    // No bias: it would shift all of a softmax's inputs alike.
    sources_ = add_parameter(plan.context(), name + ".source.weight",
                             {sizes.embedding, sizes.links}, 1 / std::sqrt(sizes.embedding));
  }

  [[nodiscard]] std::optional<DenseGraph> links(const std::optional<NodeEmbedding>& nodes) const {
    if (!nodes || !targets_) return std::nullopt;
    return DenseGraph(nodes->placement(), sharpness * (*targets_)(nodes->weight()),
                      matmul(nodes->weight(), sources_),
                      [](const Tensor& x) { return softmax(x); });
  }

  Tensor operator()(const DeviceGraph& graph, const std::optional<DenseGraph>& links,
                    const Tensor& x) const {
    const Tensor messages = send_(x);
    const auto over_links = [&](const Tensor& samples) { return links->propagate(samples); };
    std::vector<Tensor> heard = {expand(graph, filter_, messages),
                                 links
                                     ? links->as_one_graph(graph.placement(), messages, over_links)
                                     : unpool(graph, pool_mean(graph, messages))};
    if (hears_itself_) heard.push_back(x);
    return activate(graph, receive_(concat_channels(heard)), x);
  }

 private:
  Filter filter_;
  bool hears_itself_;
  Linear send_;
  Linear receive_;
  std::optional<Linear> targets_;
  Tensor sources_;
};

class DefaultNetwork final : public Network {
 public:
  DefaultNetwork(Context& ctx, const NetworkPlan& plan, Sizes sizes)
      : kind_(kind_of(plan)),
        channels_(channels_for(kind_, plan.channels)),
        window_(plan.settings.size.window),
        filter_{Basis::diffusion, plan.settings.hops},
        first_(ctx, past_channels(plan.settings) + channels_.ahead() + sizes.embedding, sizes.width,
               plan.prefix + "first"),
        last_(ctx, sizes.width, sizes.width, plan.prefix + "last"),
        head_(make_head(plan, sizes.width)) {
    if (kind_ == Kind::recurrent) include(cells_.emplace(make_cells(plan)));
    include(Modules{first_, last_, head_});
    if (sizes.embedding > 0)
      include(nodes_.emplace(plan.nodes, sizes.embedding, plan.prefix + "nodes", embedding_bound));
    for (int i = 1; i <= block_count; ++i)
      include(blocks_.emplace_back(plan, sizes, fmt::format("{}block_{}", plan.prefix, i)));
    if (!by_window(plan.settings)) return;
    include(shortcut_.emplace(plan, channels_, sizes.width));
    if (KnownEffects::count(channels_) > 0) include(effects_.emplace(plan, sizes.width));
  }

  [[nodiscard]] std::size_t state_size() const override {
    return cells_ ? cells_->state_size() : 0;
  }

  Predictions operator()(const Batch& batch, State& state) const override {
    Steps steps = batch.inputs;
    if (nodes_) steps = steps.with_statics((*nodes_)(steps.widest().placement(), steps.batch()));
    const std::vector<Tensor> states = cells_ ? cells_->unroll(steps, state) : State();
    const Past past = shortcut_ ? past_of(whole_window(batch, window_)) : Past();
    std::vector<std::optional<DenseGraph>> links;
    links.reserve(blocks_.size());
    for (const Block& block : blocks_) links.push_back(block.links(nodes_));
    std::vector<Tensor> outputs;
    for (std::int64_t i = 0; i < std::ssize(batch.targets); ++i) {
      const std::int64_t step = batch.step_of_target(i);
      const DeviceGraph& graph = steps.graph(step);
      const Tensor ahead = with_some_lags(graph, batch.ahead.at(i));
      std::vector<Tensor> parts = past.inputs;
      if (cells_) parts.push_back(expand(graph, filter_, states[step]));
      parts.push_back(ahead);
      if (nodes_) parts.push_back(steps.statics(step));
      Tensor y = activate(graph, first_(concat_channels(parts)));
      for (std::size_t k = 0; k < blocks_.size(); ++k) y = blocks_[k](graph, links[k], y);
      y = activate(graph, last_(y));
      Tensor out = head_(y);
      if (kind_ == Kind::local) {
        const Shape by_target = {out.dim(-1) / channels_.targets, channels_.targets};
        out = flatten(unflatten(out, -1, by_target) * past.scale, -2);
      }
      if (effects_) out = out + (*effects_)(ahead, y);
      outputs.push_back(shortcut_ ? out + (*shortcut_)(past.values, past.levels, ahead, y) : out);
    }
    return outputs;
  }

 private:
  /// What is read of the window as a whole.
  struct Past {
    Tensor values{};  ///< Of the targets, as `[nodes, batch, window, targets]`.
    Tensor levels{};
    Tensor scale{};                ///< The local unit, as `[nodes, batch, 1, targets]`.
    std::vector<Tensor> inputs{};  ///< For the first layer.
  };

  static Channels channels_for(Kind kind, Channels channels) {
    if (kind == Kind::local) channels.seasons = {};
    return channels;
  }

  [[nodiscard]] std::int64_t past_channels(const ModelSettings& settings) const {
    if (kind_ == Kind::recurrent) return filter_.terms() * settings.hidden;
    return window_ * (channels_.first_static() - Channels::calendar) +
           (kind_ == Kind::local ? (window_ + 1) * channels_.targets : 0);
  }

  [[nodiscard]] Past past_of(const Tensor& window) const {
    // About 27 units.
    constexpr double most_squashed = 4;
    constexpr double least_scale = 0.3;
    const Tensor values = slice_channels(window, 0, channels_.targets);
    Past past{plain_values(clamp(values, -most_squashed, most_squashed)),
              slice_channels(window, channels_.first_level(), channels_.targets)};
    if (kind_ == Kind::recurrent) return past;
    // The calendar and the node's features come with what is known of the horizon.
    const std::int64_t after = channels_.first_level();
    past.inputs.push_back(
        flatten(concat_channels({slice_channels(window, 0, channels_.first_calendar()),
                                 slice_channels(window, after, channels_.first_static() - after)}),
                -2));
    if (kind_ == Kind::direct) return past;
    past.scale = least_scale + mean(abs(past.values - mean(past.values, -2, true)), -2, true);
    past.inputs.push_back(
        flatten(concat({squashed_values(past.values / past.scale), log(past.scale)}, -2), -2));
    return past;
  }

  /// In training some nodes go without their lags, so that it also forecasts from a short table.
  [[nodiscard]] Tensor with_some_lags(const DeviceGraph& graph, const Tensor& ahead) const {
    Tensor others = slice_channels(ahead, 0, channels_.ahead_lags());
    if (channels_.lags() == 0) return others;
    const Tensor kept =
        dropout(graph.placement(), full_like(slice_channels(ahead, 0, 1), 1), dropout_rate);
    return concat_channels(
        {others, where(kept, slice_channels(ahead, channels_.ahead_lags(), channels_.lags()), 0)});
  }

  Kind kind_;
  Channels channels_;  ///< With only the seasons that it reads.
  std::int64_t window_;
  Filter filter_;
  std::optional<CellStack> cells_;
  Linear first_;
  Linear last_;
  Linear head_;
  std::optional<NodeEmbedding> nodes_;
  std::vector<Block> blocks_;
  std::optional<Shortcut> shortcut_;
  std::optional<KnownEffects> effects_;
};

std::unique_ptr<Network> make(NetworkPlan plan) {
  // Its parameters are named for their member even where there is only one.
  if (plan.prefix.empty()) plan.prefix = "member_1.";
  return std::make_unique<DefaultNetwork>(plan.context(), plan, Sizes(plan.settings));
}

ModelTraits traits(const ModelSettings& settings) {
  const auto [width, embedding, links] = Sizes(settings);
  return {
      .looks_ahead = true,
      .knows_nodes = embedding > 0,
      .dense_graphs = links > 0 ? block_count : 0,
      .longest_axis = std::max({settings.hidden, settings.size.horizon, width, embedding, links}),
      // Only one member need have cells.
      .least_parameters = 1.0 * settings.layers * settings.hidden * settings.hidden *
                          settings.hops / std::max(settings.members, 1),
      .blends = by_window(settings)};
}

int epochs_of(const ModelSettings& settings, std::int64_t updates) {
  if (!settings.own_units) return epochs_for(updates, 10);
  // Little data is learned, and then overfitted, in fewer updates.
  const int width = Sizes(settings).width;
  if (width == smallest_width) return epochs_for(updates, 10, 300);
  const int epochs = epochs_for(updates, 8, width == largest_width ? 3000 : 1500);
  const int most = settings.get<int>("most_epochs");
  return most > 0 ? std::min(epochs, most) : epochs;
}

Recipe recipe(const ModelSettings& settings, std::int64_t updates) {
  const double epochs_averaged = settings.own_units ? 1 : 2;
  return {.learning_rate = 3e-3,
          .weight_decay = 0.05,
          .epochs = epochs_of(settings, updates),
          .warm_up = 0.25,
          .average_decay = 1 - 1 / std::max(epochs_averaged * static_cast<double>(updates), 20.0)};
}

/// Of one series on a fixed graph.
void fit_to_seasons(ModelSettings& settings, const Dataset& dataset) {
  // Lags make each window long, which costs little only while the series stays on the device.
  constexpr std::int64_t most_readings = std::int64_t{1} << 25U;
  const Sequence& series = dataset.sequences[0];
  if (series.steps() * series.nodes() * std::ssize(dataset.features) > most_readings) return;
  settings.extra.weekday = weekday_may_matter(dataset, settings);
  if (!settings.season.empty() || settings.carry_state) return;
  settings.extra.lags = find_seasons(dataset, settings);
  if (dataset.cadence.clock == Clock::index) settings.season = settings.extra.lags;
}

void fit_to_data(ModelSettings& settings, const Dataset& dataset) {
  // What a CPU trains on in a few minutes, over all members.
  constexpr std::int64_t cases_on_a_cpu = 12'000'000;
  std::int64_t cases = 0;
  for (std::size_t i = 0; i < dataset.sequences.size(); ++i) {
    cases +=
        origins_in(dataset, i, Part::train, settings.size).size() * dataset.sequences[i].nodes();
  }
  // A run of format version 1 resumes as it began.
  const bool sparing = settings.sized_for_cpu && settings.own_units;
  const bool much = cases >= 500'000;
  // Where nodes come and go, most of those cases are in no window.
  const int by_cases = much && !sparing ? largest_width : (cases >= 50'000 ? 128 : smallest_width);
  const int width = settings.idle ? 128 : by_cases;
  const int embedding = dataset.regular() && !settings.idle ? width / 4 : 0;
  settings.set("width", width);
  settings.set("embedding", embedding);
  settings.set("links", dataset.nodes() <= 2000 ? embedding / 2 : 0);
  const int members = by_window(settings) ? (much ? (sparing ? 2 : 3) : 4) : 3;
  if (settings.members == 0) settings.members = cases > 20'000'000 ? 1 : members;
  if (!settings.own_units) return;
  if (settings.hidden == ModelSettings::unset)
    settings.hidden = width == smallest_width ? 8 : (sparing ? 16 : 32);
  if (sparing && !settings.idle && width > smallest_width) {
    const std::int64_t epochs = cases_on_a_cpu / (cases * settings.members);
    settings.set("most_epochs", static_cast<int>(std::max<std::int64_t>(epochs, 2)));
  }
  if (embedding > 0) fit_to_seasons(settings, dataset);
}

Option from_data(const char* name, int usual, const char* help, int least) {
  return {.name = name, .value = usual, .help = help, .least = 1.0 * least, .from_data = true};
}

[[maybe_unused]] const ModelSpec& registered = register_model(
    {.name = "default",
     .options = {hidden_option(), hops_option(), layers_option(),
                 from_data("width", 64, "Channels in the head", 1),
                 from_data("embedding", 0, "Channels that it learns for each node", 0),
                 from_data("links", 0, "The rank of its learned graphs, or 0 for none", 0),
                 from_data("most_epochs", 0, "The limit on its default epochs, or 0 for none", 0)},
     .make = make,
     .traits = traits,
     .recipe = recipe,
     .fit_to_data = fit_to_data});

}  // namespace
}  // namespace halograph
