#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "output.hpp"
#include "terminal.hpp"

namespace halograph::cli {
namespace {

using Json = nlohmann::ordered_json;

void print_object(const Json& object) {
  say("{}\n", object.dump(-1, ' ', false, Json::error_handler_t::replace));
}

Json or_null(std::optional<double> value) { return value ? Json(*value) : Json(); }

Json with_errors(Json object, const Errors& errors) {
  object["mae"] = or_null(errors.mae());
  object["rmse"] = or_null(errors.rmse());
  object["mape"] = or_null(errors.mape());
  return object;
}

Json json_of(const std::vector<Attribute>& columns) {
  Json list = Json::array();
  for (const auto& [name, categories] : columns)
    list.push_back({{"name", name}, {"categories", categories}});
  return list;
}

/// `errors` are the model's, and then each baseline's.
Json with_baselines(Json object, const std::vector<Errors>& errors, const Evaluation& evaluation) {
  object = with_errors(std::move(object), errors[0]);
  if (evaluation.quantiles.size() > 1) object["coverage"] = or_null(errors[0].coverage());
  for (std::size_t k = 0; k < evaluation.baselines.size(); ++k)
    object["baselines"][evaluation.baselines[k].name] = with_errors({}, errors[k + 1]);
  return object;
}

Json json_of(const std::vector<Encoding>& columns) {
  Json list = Json::array();
  for (const Encoding& column : columns)
    list.push_back({{"name", column.name}, {"known", column.known}});
  return list;
}

Json json_of(const Scores& scores) {
  Json object = with_errors({}, scores.overall());
  for (std::size_t i = 0; i < scores.by_horizon.size(); ++i) {
    object["by_horizon"].push_back(with_errors({{"step", i + 1}}, scores.by_horizon[i]));
  }
  return object;
}

Json json_of(const std::vector<RankReport>& reports) {
  Json ranks;
  for (const RankReport& rank : reports) {
    ranks.push_back({{"device", rank.device.name()},
                     {"shard", rank.shard},
                     {"replica", rank.replica},
                     {"nodes", rank.nodes},
                     {"peak_bytes", rank.peak_bytes}});
  }
  return ranks;
}

Json with_errors(Json object, const GapScores::Feature& errors) {
  object = with_errors(std::move(object), errors.model);
  object["count"] = errors.model.count;
  object["baselines"]["interpolation"] = with_errors({}, errors.interpolation);
  return object;
}

}  // namespace

void print_json(const Dataset& dataset) {
  const DatasetSummary summary = summarise(dataset);
  print_object({{"kind", "dataset"},
                {"nodes", summary.nodes},
                {"steps", summary.steps},
                {"features", dataset.features.size()},
                {"edges", summary.edges},
                {"observed", summary.observed},
                {"mean", summary.mean},
                {"feature_names", dataset.features},
                {"sequences", summary.sequences},
                {"isolated", summary.isolated},
                {"degree",
                 {{"least", summary.least_degree},
                  {"mean", summary.mean_degree},
                  {"most", summary.most_degree}}},
                {"edge_types", dataset.edge_types},
                {"edge_features", dataset.edge_features},
                {"node_features", json_of(dataset.node_features)},
                {"covariates", json_of(dataset.covariates)},
                {"schemas", dataset.schemas},
                {"step", dataset.cadence.describe()}});
}

void print_json(const TrainedModel& model) {
  const ModelSettings& settings = model.settings;
  Json options = Json::object();
  for (const auto& [name, value] : settings.all_options())
    options[name] = std::visit([](const auto& held) { return Json(held); }, value);
  print_object({{"kind", "model"},
                {"task", forecast_task},
                {"model", settings.name},
                {"options", options},
                {"hidden", options.value("hidden", Json())},
                {"hops", options.value("hops", Json())},
                {"layers", options.value("layers", Json())},
                {"members", std::max(settings.members, 1)},
                {"quantiles", settings.quantiles},
                {"window", settings.size.window},
                {"horizon", settings.size.horizon},
                {"carry_state", settings.carry_state},
                {"parameters", model.parameter_count()},
                {"nodes", model.data.nodes()},
                {"features", model.data.features.size()},
                {"feature_names", model.data.features},
                {"targets", model.targets()},
                {"known", model.known()},
                {"node_features", json_of(settings.extra.node_features)},
                {"covariates", json_of(settings.extra.covariates)},
                {"loss", name_of(settings.loss)},
                {"season", settings.season},
                {"lags", settings.extra.lags},
                {"split", format_split(model.data.cadence, model.data.split)},
                {"refit", model.refitted()},
                {"validation_mae", or_null(model.validation_mae())},
                {"epochs", model.epochs()},
                {"best_epoch", model.kept_epoch()}});
}

void print_json(const TrainedWeights& trained) {
  Json facts = Json::object();
  for (const auto& [name, value] : trained.facts)
    facts[respell_options(name, std::identity())] = value;
  print_object({{"kind", "model"},
                {"task", trained.task},
                {"facts", facts},
                {"parameters", count_values(trained.weights)},
                {"epochs", trained.history.size()},
                {"best_epoch", trained.best_epoch}});
}

void print_json(const std::vector<ShardSize>& shards) {
  Json object;
  for (const auto& [nodes, edges, cut, halo] : shards) {
    object["shards"].push_back({{"nodes", nodes}, {"edges", edges}, {"halo", halo}, {"cut", cut}});
  }
  print_object(object);
}

void print_json(const Training& training) {
  print_object({{"ranks", json_of(training.ranks)},
                {"steps", training.model.run.before_refit.updates + training.model.run.updates},
                {"resumed_from_step", training.resumed_from},
                {"epochs", training.model.epochs()},
                {"best_epoch", training.model.kept_epoch()},
                {"validation_mae", or_null(training.model.validation_mae())},
                {"path", training.path.empty() ? Json() : Json(training.path)},
                {"batch_size", training.model.run.batch_size},
                {"estimated_bytes", training.estimated_bytes},
                {"seconds", training.seconds}});
}

void print_json(const Evaluation& evaluation) {
  Json object = json_of(evaluation.model);
  for (const auto& [name, scores] : evaluation.baselines)
    object["baselines"][name] = json_of(scores);
  for (const QuantileScore& score : evaluation.quantiles) {
    object["quantiles"].push_back({{"level", score.level},
                                   {"share_below", or_null(score.share_below())},
                                   {"pinball", or_null(score.loss())}});
  }
  for (const auto& [name, errors] : evaluation.by_target)
    object["by_target"].push_back(with_baselines({{"name", name}}, errors, evaluation));
  for (const auto& [from, to, errors] : evaluation.folds) {
    object["folds"].push_back(with_baselines(
        {{"from", from}, {"to", to}, {"count", errors[0].count}}, errors, evaluation));
  }
  if (evaluation.quantiles.size() > 1) object["coverage"] = or_null(evaluation.coverage());
  object["count"] = evaluation.model.overall().count;
  object["from"] = evaluation.from.empty() ? Json() : Json(evaluation.from);
  object["to"] = evaluation.to.empty() ? Json() : Json(evaluation.to);
  object["left_out"] = evaluation.left_out;
  object["verdict"] = evaluation.verdict();
  print_object(object);
}

void print_json(const ImputerTraining& training) {
  const TrainedWeights& trained = training.model.trained;
  print_object({{"ranks", json_of(training.fit.ranks)},
                {"steps", trained.updates},
                {"resumed_from_step", training.fit.resumed_from},
                {"epochs", trained.history.size()},
                {"best_epoch", trained.best_epoch},
                {"validation_mae", or_null(training.model.validation_mae())},
                {"path", training.fit.path.empty() ? Json() : Json(training.fit.path)},
                {"batch_size", training.batch_size},
                {"seconds", training.fit.seconds}});
}

void print_json(const std::vector<GapScores>& scores) {
  Json object = with_errors({{"task", impute_task}}, scores.at(0).all);
  for (const auto& [gaps, all, features] : scores) {
    Json& own = object[gaps] = with_errors({}, all);
    for (const GapScores::Feature& feature : features)
      own["by_feature"].push_back(with_errors({{"name", feature.name}}, feature));
  }
  print_object(object);
}

}  // namespace halograph::cli
