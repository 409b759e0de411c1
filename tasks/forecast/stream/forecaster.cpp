#include <fmt/format.h>

#include <algorithm>
#include <cfloat>
#include <cmath>

#include <halograph/datasets/checksum.hpp>
#include <halograph/models/registry.hpp>
#include <halograph/tasks/forecast/forecaster.hpp>
#include <halograph/train/model_file.hpp>

#include "forecast/conform.hpp"
#include "forecast/placed_model.hpp"
#include "forecast/run_job.hpp"
#include "forecast/stream/engine.hpp"
#include "saved_model.hpp"

namespace halograph {
namespace {

std::vector<std::string> nodes_for(const TrainedModel& model, const ForecasterOptions& options) {
  if (options.node_ids.empty() && model.data.independent)
    throw Error("the model was trained on independent sequences: give node_ids for this one");
  return options.node_ids.empty() ? model.data.sequences.at(0).node_ids : options.node_ids;
}

void require_nodes(const Snapshot& graph, std::int64_t nodes) {
  if (graph.nodes() == nodes) return;
  throw Error(fmt::format("the graph has {} nodes, but the stream has {}", graph.nodes(), nodes));
}

std::optional<Snapshot> graph_for(const TrainedModel& model, const ForecasterOptions& options) {
  if (options.graph) {
    require_nodes(*options.graph, std::ssize(nodes_for(model, options)));
    return options.graph;
  }
  if (!options.node_ids.empty() || model.data.sequences[0].graphs.empty()) return std::nullopt;
  return model.data.sequences[0].graphs[0];
}

std::string checksum_of(const TrainedModel& model, const std::vector<std::string>& node_ids) {
  Checksum sum = halograph::checksum_of(model.weights);
  for (const std::string& id : node_ids) sum.add_text(id);
  return sum.text();
}

void require_values(std::string_view what, const std::vector<double>& values, const Shape& shape) {
  if (std::ssize(values) != element_count(shape)) {
    throw Error(fmt::format("{} must have shape {}, but {} value(s) were given", what,
                            to_string(shape), values.size()));
  }
  const auto wrong = std::find_if(values.begin(), values.end(),
                                  [](double value) { return std::abs(value) > FLT_MAX; });
  if (wrong == values.end()) return;
  throw Error(fmt::format("value {} of {} is infinite or beyond 3.4e38: give NaN for a missing one",
                          wrong - values.begin(), what));
}

/// A stream before its first push.
Recent fresh_stream(const TrainedModel& model, const ForecasterOptions& options,
                    const std::vector<std::string>& node_ids) {
  const Dataset& trained = model.data;
  const ModelSettings& settings = model.settings;
  const std::int64_t nodes = std::ssize(node_ids);
  require_scaler(model.scaler, trained.features.size());
  Recent fresh{settings.channels(std::ssize(trained.features)),
               cells_of(model.scaler, places_in(model.scaler, node_ids), all_nodes(nodes))};
  fresh.covariate_columns = trained.covariates.size();
  if (calibrates_online(settings, trained) && model.run.trained_until) {
    fresh.calibration.emplace(fresh.channels, settings.quantiles, trained.cadence,
                              *model.run.trained_until);
  }
  if (settings.extra.node_features.empty()) return fresh;
  const std::vector<double> values = options.node_features.empty() && !trained.independent
                                         ? node_features_of(trained.sequences[0], node_ids)
                                         : options.node_features;
  require_values("the node features", values, {nodes, std::ssize(trained.node_features)});
  fresh.before.statics = std::make_shared<const std::vector<float>>(
      encode_node_features(settings.extra.node_features, trained.node_features, values));
  return fresh;
}

}  // namespace

struct Forecaster::Data {
  Data(const TrainedModel& trained, const ForecasterOptions& options)
      : settings(trained.settings),
        needs_all_nodes(traits_of(settings).needs_all_nodes),
        features(trained.data.features),
        columns(forecast_columns(trained)),
        cadence(trained.data.cadence),
        fewest_steps(trained.data.independent ? 1 : settings.size.window),
        node_ids(nodes_for(trained, options)),
        has_new_nodes(!old_among_new(trained, node_ids).empty()),
        checksum(checksum_of(trained, node_ids)),
        first_graph(graph_for(trained, options)),
        covariates(trained.data.covariates),
        missing_values(trained.data.layout.missing_values),
        engine(trained, options, any_graph(), node_ids),
        fresh(fresh_stream(trained, options, node_ids)),
        recent(fresh) {}

  [[nodiscard]] Snapshot any_graph() const { return first_graph.value_or(Snapshot(nodes(), {})); }
  /// The steps that a forecast or a check reads.
  [[nodiscard]] std::int64_t most_kept() const {
    return settings.size.window + look_back(fresh.channels, fresh.before.rules.get()) +
           (fresh.calibration ? settings.size.horizon : 0);
  }

  [[nodiscard]] std::int64_t nodes() const { return std::ssize(node_ids); }
  [[nodiscard]] std::int64_t time_of(std::int64_t step) const {
    return cadence.advance(recent.start, step);
  }

  /// The steps without readings before `time`.
  [[nodiscard]] std::int64_t gap_before(std::int64_t time) const {
    if (recent.pushed == 0) return 0;
    std::int64_t gap = 0;
    while (gap < longest_gap && time_of(recent.pushed + gap) < time) ++gap;
    if (time_of(recent.pushed + gap) == time) return gap;
    throw Error(fmt::format(
        "the last push was at {}, so the next must be 1 to {} whole steps of {} later, not at {}",
        cadence.format(time_of(recent.pushed - 1)), longest_gap + 1, cadence.describe(),
        cadence.format(time)));
  }

  void require_graph(const Snapshot& graph) const {
    require_nodes(graph, nodes());
    if (graph.types() > settings.edge_types) {
      throw Error(fmt::format("the graph has {} types of edges, but the model knows {}",
                              graph.types(), settings.edge_types));
    }
    if (needs_all_nodes && !graph.all_present())
      throw Error(settings.name + " links every node to every other, so none may be absent");
  }

  /// A carried state stays a step behind, since a forecast needs the model's output at the last.
  void add(const std::vector<double>& readings, const Snapshot& graph) {
    if (settings.carry_state && recent.kept() > 0) state = engine.advance(recent, state);
    recent.add(cadence, readings, graph);
    if (recent.kept() > most_kept()) recent.drop_oldest();
    recent.covariates.erase(recent.covariates.begin(),
                            recent.covariates.lower_bound(time_of(recent.pushed - recent.kept())));
    const std::int64_t origin = recent.pushed - settings.size.horizon;
    if (recent.calibration && origin >= settings.size.window &&
        recent.calibration->checks(time_of(origin)))
      recent.calibration->add(engine.check(recent));
  }

  ModelSettings settings;
  bool needs_all_nodes;
  std::vector<std::string> features;
  std::vector<std::string> columns;
  Cadence cadence;
  std::int64_t fewest_steps;
  std::vector<std::string> node_ids;
  bool has_new_nodes;  ///< If so, the model's own nodes stay on its own graph.
  std::string checksum;
  std::optional<Snapshot> first_graph;
  std::vector<Attribute> covariates;
  std::vector<double> missing_values;
  StreamEngine engine;
  Recent fresh;  ///< Before the first push.
  Recent recent;
  State state;  ///< Before the last step.
};

Forecaster::Forecaster(const TrainedModel& model, const ForecasterOptions& options)
    : data_(std::make_unique<Data>(model, options)) {}
Forecaster::Forecaster(Forecaster&&) noexcept = default;
Forecaster& Forecaster::operator=(Forecaster&&) noexcept = default;
Forecaster::~Forecaster() = default;

Forecaster::Data& Forecaster::data() const {
  if (!data_) throw Error("this Forecaster was moved from");
  return *data_;
}

double Forecast::at(std::int64_t step, std::int64_t node, std::int64_t column) const {
  const std::int64_t width = std::ssize(columns);
  if (std::min({step, node, column}) < 0 || step >= std::ssize(times) || node >= nodes ||
      column >= width) {
    throw Error(fmt::format(
        "a forecast of {} step(s), {} node(s) and {} column(s) has nothing at ({}, {}, {})",
        times.size(), nodes, width, step, node, column));
  }
  return values.at((step * nodes + node) * width + column);
}

const std::vector<std::string>& Forecaster::node_ids() const { return data().node_ids; }
const std::vector<std::string>& Forecaster::features() const { return data().features; }
const Cadence& Forecaster::cadence() const { return data().cadence; }

void Forecaster::push(std::int64_t time, const std::vector<double>& readings,
                      const std::optional<Snapshot>& graph) {
  Recent& recent = data().recent;
  require_values("the readings", readings, {data().nodes(), std::ssize(features())});
  const std::optional<Snapshot> last =
      recent.pushed > 0 ? recent.graphs.back() : data().first_graph;
  const std::optional<Snapshot> edges = graph ? graph : last;
  if (!edges) throw Error("the model holds no graph of these nodes: give one with the first push");
  data().require_graph(*edges);
  if (data().has_new_nodes && recent.pushed > 0 && *edges != recent.graphs.back())
    throw Error(
        "beside new nodes, the model's own stay on the graph that it was trained on, so the graph "
        "cannot change: first train on all nodes with `from`");
  const std::int64_t gap = data().gap_before(time);
  if (recent.pushed == 0) recent.start = time;
  for (std::int64_t step = 0; step < gap; ++step)
    data().add(std::vector(readings.size(), std::nan("")), last.value_or(*edges));
  data().add(readings, *edges);
}

void Forecaster::set_covariates(std::int64_t time, const std::vector<double>& values) {
  require_values("the covariates", values, {std::ssize(data().covariates)});
  const ExtraInputs& extra = data().settings.extra;
  if (extra.covariates.empty()) return;
  // Throws for a value that is no category's.
  std::ignore = Covariates(extra.covariates, data().covariates, values);
  data().recent.covariates[time] =
      without_codes(values, extra.covariates, data().covariates, data().missing_values);
}

std::optional<std::int64_t> Forecaster::next_time() const {
  if (data().recent.pushed == 0) return std::nullopt;
  return data().time_of(data().recent.pushed);
}

bool Forecaster::ready() const { return data().recent.pushed >= data().fewest_steps; }

Forecast Forecaster::forecast(int steps, const std::vector<double>& known) {
  const Recent& recent = data().recent;
  if (!ready()) {
    throw Error(fmt::format("the model reads {} step(s) to make a forecast, but {} were pushed",
                            data().fewest_steps, recent.pushed));
  }
  if (steps < 0) throw Error(fmt::format("cannot forecast {} steps", steps));
  if (!recent.has_reading()) throw Error("no reading was pushed to forecast from");
  require_values(
      "the features known in advance", known,
      {whole_horizons(std::max(steps, 1), recent.channels), data().nodes(), recent.channels.known});
  Forecast forecast = data().engine.forecast(recent, data().state, steps == 0 ? -1 : steps, known);
  forecast.columns = data().columns;
  return forecast;
}

void Forecaster::save(const std::filesystem::path& path) const {
  const std::vector<Weight> state = data().engine.read_state(data().state);
  Hdf5File::create(path, stream_format, [&](Hdf5File& file) {
    file.set("model", data().checksum);
    data().recent.write(file);
    write_stored_weights(file, "state/", state);
  });
}

void Forecaster::load(const std::filesystem::path& path) {
  const Hdf5File file = Hdf5File::open(path, stream_format);
  if (file.text("model") != data().checksum)
    throw Error(fmt::format("{} was saved with another model, or other nodes", path.string()));
  Recent recent = Recent::read(file, data().fresh);
  if (recent.kept() > data().most_kept()) file.reject("it keeps more steps than the model reads");
  data().state = data().engine.make_state(read_stored_weights(file, "state/"));
  data().recent = std::move(recent);
  data().engine.forget();
}

}  // namespace halograph
