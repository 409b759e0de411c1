#include <algorithm>
#include <bit>
#include <future>
#include <utility>

#include <halograph/core/op.hpp>
#include <halograph/graph/host_threads.hpp>
#include "forecast/scores/baselines.hpp"
#include "forecast/scores/node_tally.hpp"
#include "forecast/windows/exporter.hpp"

namespace halograph {
namespace {

/// The sums of a model's errors, which stay on the device until all batches are done.
class DeviceSums {
 public:
  /// Batches have about that many `rows`.
  DeviceSums(Context& ctx, std::int64_t rows, const ScoreSums& like)
      : ctx_(ctx),
        groups_(std::clamp<std::int64_t>(rows / rows_a_group, 1, most_groups)),
        outputs_(like.outputs),
        errors_(ctx.upload(std::vector<kernels::ErrorSums>(groups_ * outputs_))) {
    std::vector<kernels::QuantileSums> empty(groups_ * outputs_ * like.quantiles.size());
    for (std::size_t i = 0; i < empty.size(); ++i)
      empty[i].level = like.quantiles[i % like.quantiles.size()].level;
    quantiles_ = ctx.upload(empty);
  }

  void add(const Predicted& predicted) const {
    predicted.sum_errors({.groups = groups_,
                          .columns = outputs_,
                          .accumulate = true,
                          .errors = errors_.as<kernels::ErrorSums>(),
                          .quantiles = quantiles_.as<kernels::QuantileSums>()});
  }

  void add_to(ScoreSums& sums) const {
    const std::int64_t levels = std::ssize(sums.quantiles);
    const auto errors = download<kernels::ErrorSums>(ctx_, errors_, groups_ * outputs_);
    const auto quantiles =
        download<kernels::QuantileSums>(ctx_, quantiles_, groups_ * outputs_ * levels);
    for (std::int64_t i = 0; i < std::ssize(errors); ++i)
      sums.of(ScoreSums::model, i % outputs_).merge(std::bit_cast<Errors>(errors[i]));
    for (std::int64_t i = 0; i < std::ssize(quantiles); ++i)
      sums.quantiles[i % levels].merge(std::bit_cast<QuantileScore>(quantiles[i]));
  }

 private:
  static constexpr std::int64_t rows_a_group = 32;
  static constexpr std::int64_t most_groups = 4096;

  Context& ctx_;
  std::int64_t groups_;
  std::int64_t outputs_;
  Buffer errors_;
  Buffer quantiles_;
};

/// Replaces this rank's sums with all ranks'.
template <class Sums>
void merge_over_ranks(Context& ctx, std::vector<Sums>& sums) {
  const std::vector<std::vector<Sums>> all = ctx.all_gather(sums);
  sums = all[0];
  for (std::size_t rank = 1; rank < all.size(); ++rank) {
    for (std::size_t i = 0; i < sums.size(); ++i) sums[i].merge(all[rank][i]);
  }
}

}  // namespace

void Windows::Data::score_rules(Part part, const AddCell& add) const {
  using Pass = SeriesReader::Pass;
  const std::vector<double> resting = Baselines::resting_values(reader);
  reader.each_column(channels().targets, [&](std::size_t i) -> Pass {
    if (origins_in(dataset, i, part, size()).size() == 0) return {};
    const auto rules = std::make_shared<Baselines>(reader, i, part, options.quantiles, resting);
    return {rules->steps().end, [this, &add, i, rules](Column raw) -> Pass::Merge {
              const JudgedColumn column = reader.judge(i, std::move(raw));
              const bool unlearned =
                  channels().own_units && column.track().range.width() > 0 &&
                  reader.fresh(i, {&column.node, 1}).scales->at(column.feature).gain == 0;
              return [&add, i, node = column.node, target = column.feature, unlearned,
                      sums = rules->score(column)] { add(i, node, target, sums, unlearned); };
            }};
  });
}

/// Scores one part. The model's errors come from its batches, and all others from a pass over the
/// columns. Both add up in a fixed order, so the threads do not matter.
class Windows::Scorer {
 public:
  Scorer(const Windows& windows, Part part, const Predictor& model, Detail detail,
         TakePrediction take)
      : windows_(windows),
        data_(*windows.data_),
        part_(part),
        model_(model),
        take_(std::move(take)),
        sums_(data_.channels().outputs(), data_.options.quantiles),
        restless_(data_.channels().targets) {
    if (detail == Detail::by_node) tally_.emplace(data_.dataset, part, data_.channels().targets);
  }

  std::vector<QuantileScore> quantiles() {
    add_model([] {});
    merge_over_ranks(data_.ctx, sums_.quantiles);
    return sums_.quantiles;
  }

  Evaluation evaluation() {
    // Half of the host's threads score the rules while a GPU runs the model.
    const bool beside = data_.ctx.device().is_gpu();
    const int threads = beside ? (host_threads() + 1) / 2 : host_threads();
    RuleSums rules{sums_, tally_};
    std::future<void> scoring;
    // Not before its first batch, which needs all of them.
    const auto start_rules = [&] {
      if (scoring.valid()) return;
      scoring = std::async(beside ? std::launch::async : std::launch::deferred, [&] {
        set_host_threads(threads);
        add_rules(rules);
      });
    };
    add_model(start_rules);
    start_rules();
    scoring.get();
    sums_.merge(rules.sums);
    if (tally_ && rules.tally) tally_->merge(*rules.tally);
    merge_over_ranks(data_.ctx, sums_.quantiles);
    Evaluation found{.quantiles = sums_.quantiles};
    merge_over_ranks(data_.ctx, sums_.errors);
    fill_scores(found);
    describe_steps(found);
    for (const auto& theirs : data_.ctx.all_gather(std::vector{sums_.absurd, unlearned_})) {
      found.left_out += theirs[0];
      found.unlearned += theirs[1];
    }
    if (tally_) {
      found.features = tally_->gather(data_.ctx);
      fill_traces(found.features);
    }
    return found;
  }

 private:
  struct RuleSums {
    ScoreSums sums;
    std::optional<NodeTally> tally;
  };

  [[nodiscard]] Range origins_of(std::size_t sequence) const {
    return origins_in(data_.dataset, sequence, part_, data_.size());
  }

  void add_model(const std::function<void()>& after_a_batch) {
    Exporter exporter(data_, part_, take_);
    std::optional<DeviceSums> sums;
    windows_.predict(part_, data_.windows(part_), model_, [&](const Predicted& predicted) {
      after_a_batch();
      if (take_) exporter.add(predicted);
      if (predicted.samples.empty()) return;
      if (!sums) sums.emplace(data_.ctx, predicted.rows(), sums_);
      sums->add(predicted);
      if (tally_) add_by_node(predicted, *tally_);
    });
    if (sums) sums->add_to(sums_);
    if (take_) exporter.finish();
  }

  void add_by_node(const Predicted& predicted, NodeTally& tally) const {
    const std::int64_t targets = data_.channels().targets;
    const std::int64_t count = predicted.rows() * targets;
    const Buffer sums(data_.ctx, count * sizeof(kernels::ErrorSums));
    predicted.sum_errors(
        {.groups = predicted.rows(), .columns = targets, .errors = sums.as<kernels::ErrorSums>()});
    const auto errors = download<kernels::ErrorSums>(data_.ctx, sums, count);
    for (const Predicted::Sample& sample : predicted.samples) {
      for (std::int64_t node = 0; node < std::ssize(sample.nodes); ++node) {
        for (std::int64_t k = 0; k < targets; ++k) {
          const kernels::ErrorSums& own = errors[predicted.row_of(sample, node) * targets + k];
          tally.of(sample.sequence, sample.nodes[node], k)
              .merge({.error = own.absolute, .covered = own.covered});
        }
      }
    }
  }

  void add_rules(RuleSums& rules) {
    std::optional<std::pair<std::size_t, NodeId>> counted;
    data_.score_rules(part_, [&](std::size_t sequence, NodeId node, std::int64_t target,
                                 const ScoreSums& sums, bool unlearned) {
      rules.sums.merge(sums, target, data_.channels().targets);
      restless_[target] += sums.restless;
      const std::pair own(sequence, node);
      if (unlearned && std::exchange(counted, own) != own) ++unlearned_;
      if (!rules.tally) return;
      const Errors at_rest = sums.overall(ScoreSums::model);
      NodeTally::Sums& tally = rules.tally->of(sequence, node, target);
      tally = {sums.overall(ScoreSums::last_value).count, at_rest.absolute, at_rest.covered};
      for (std::int64_t k = 0; k < std::ssize(baseline_names); ++k)
        tally.baseline_errors.at(k) = sums.overall(ScoreSums::last_value + k).absolute;
    });
  }

  /// Whether most readings of some target are its resting value. Collective.
  [[nodiscard]] bool mostly_rests() {
    const Channels& channels = data_.channels();
    const auto restless = data_.ctx.all_gather(restless_);
    for (std::int64_t k = 0; k < channels.targets; ++k) {
      std::int64_t lead = 0;
      for (std::int64_t ahead = 0; ahead < channels.horizon; ++ahead)
        lead += sums_.of(ScoreSums::resting, channels.output(ahead, k)).count;
      for (const std::vector<std::int64_t>& theirs : restless) lead -= 2 * theirs[k];
      if (lead > 0) return true;
    }
    return false;
  }

  void fill_scores(Evaluation& found) {
    const Channels& channels = data_.channels();
    std::vector<std::int64_t> shown = {ScoreSums::model};
    const auto show = [&](std::int64_t rule) {
      shown.push_back(rule);
      found.baselines.push_back({baseline_names.at(rule - ScoreSums::last_value), {}});
    };
    show(ScoreSums::last_value);
    show(ScoreSums::average);
    if (Baselines::reach_a_season(data_.reader, part_)) show(ScoreSums::seasonal);
    if (mostly_rests()) show(ScoreSums::resting);
    const std::int64_t forecasters = std::ssize(shown);
    for (std::int64_t k = 0; channels.targets > 1 && k < channels.targets; ++k)
      found.by_target.push_back({data_.dataset.features[k], std::vector<Errors>(forecasters)});
    for (std::int64_t who = 0; who < forecasters; ++who) {
      Scores& scores = who == 0 ? found.model : found.baselines[who - 1].scores;
      scores.by_horizon.resize(channels.horizon);
      for (std::int64_t ahead = 0; ahead < channels.horizon; ++ahead) {
        for (std::int64_t k = 0; k < channels.targets; ++k) {
          const Errors& errors = sums_.of(shown[who], channels.output(ahead, k));
          scores.by_horizon[ahead].merge(errors);
          if (channels.targets > 1) found.by_target[k].errors[who].merge(errors);
        }
      }
    }
  }

  void describe_steps(Evaluation& found) const {
    const Dataset& dataset = data_.dataset;
    for (std::size_t i = 0; i < dataset.sequences.size(); ++i)
      found.sequences += origins_of(i).size() > 0 ? 1 : 0;
    if (dataset.independent || found.sequences == 0) return;
    const auto time = [&](std::int64_t step) {
      return dataset.cadence.format(data_.time_of(0, step));
    };
    found.from = time(origins_of(0).begin);
    found.to = time(origins_of(0).end + data_.options.horizon - 2);
  }

  /// With the readings, and the forecasts that the model does not make.
  void start_trace(std::int64_t target, Trace& trace) const {
    const SeriesReader& reader = data_.reader;
    const std::int32_t sequence = trace.of.sequence;
    const JudgedColumn column =
        reader.judge(sequence, reader.column(sequence, NodeId{trace.of.node}, target));
    const Range origins = origins_of(sequence);
    const std::int64_t last = data_.options.horizon - 1;
    trace.first_step = origins.begin;
    trace.truth = trace.nearest = trace.furthest = std::vector<double>(origins.size() + last, NAN);
    if (data_.options.quantiles.size() > 1) trace.low = trace.high = trace.truth;
    for (std::int64_t i = 0; i < origins.size() + last; ++i) {
      const std::int64_t step = origins.begin + i;
      trace.truth[i] = column.truth(step);
      if (column.idle && step < origins.end && !column.active_before(step, data_.options.window))
        trace.nearest[i] = trace.furthest[i + last] = Baselines::at_rest(reader, column, step);
    }
  }

  /// Which nodes are typical or worst shows only at the end. So the model runs over their sequences
  /// again, which saves keeping every forecast.
  void fill_traces(std::vector<FeatureDetail>& details) const {
    struct Point {
      std::size_t trace;
      std::int64_t origin;
      double nearest;
      double furthest;
      double low;
      double high;
    };
    std::vector<std::pair<Trace*, std::int64_t>> traces;
    for (std::int64_t target = 0; target < std::ssize(details); ++target) {
      for (Trace& trace : details[target].traces) {
        start_trace(target, trace);
        traces.emplace_back(&trace, target);
      }
    }
    std::vector<Window> windows = data_.windows(part_);
    std::erase_if(windows, [&](const Window& window) {
      return std::ranges::none_of(
          traces, [&](const auto& one) { return one.first->of.sequence == window.sequence; });
    });
    const std::int64_t last = data_.options.horizon - 1;
    std::vector<Point> mine;
    const std::int64_t outputs = data_.channels().outputs();
    const std::int64_t levels = std::ssize(data_.options.quantiles);
    windows_.predict(part_, windows, model_, [&](const Predicted& predicted) {
      const std::vector<double> all = predicted.values();
      for (std::size_t i = 0; i < traces.size(); ++i) {
        const auto [trace, target] = traces[i];
        for (const Predicted::Sample& sample : predicted.samples) {
          if (sample.sequence != trace->of.sequence) continue;
          const auto node = std::ranges::find(sample.nodes, NodeId{trace->of.node});
          if (node == sample.nodes.end()) continue;
          const double* values =
              &all[predicted.row_of(sample, node - sample.nodes.begin()) * data_.predicted()];
          const double* far = &values[data_.channels().output(last, target)];
          mine.push_back({i, sample.origin, values[target], *far, far[levels > 0 ? outputs : 0],
                          far[levels * outputs]});
        }
      }
    });
    for (const std::vector<Point>& theirs : data_.ctx.all_gather(mine)) {
      for (const Point& point : theirs) {
        Trace& trace = *traces[point.trace].first;
        trace.nearest[point.origin - trace.first_step] = point.nearest;
        trace.furthest[point.origin - trace.first_step + last] = point.furthest;
        if (trace.low.empty()) continue;
        trace.low[point.origin - trace.first_step + last] = point.low;
        trace.high[point.origin - trace.first_step + last] = point.high;
      }
    }
  }

  const Windows& windows_;
  const Data& data_;
  Part part_;
  const Predictor& model_;
  TakePrediction take_;
  ScoreSums sums_;
  std::vector<std::int64_t> restless_;  ///< For each target.
  std::int64_t unlearned_ = 0;
  std::optional<NodeTally> tally_;
};

Evaluation Windows::evaluate(Part part, const Predictor& model, Detail detail,
                             const TakePrediction& take) const {
  return Scorer(*this, part, model, detail, take).evaluation();
}

std::vector<QuantileScore> Windows::score_quantiles(Part part, const Predictor& model) const {
  return Scorer(*this, part, model, Detail::totals, {}).quantiles();
}

}  // namespace halograph
