#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include <halograph/core/op.hpp>
#include <halograph/graph/host_threads.hpp>
#include <halograph/train/plans.hpp>
#include "forecast/scores/baselines.hpp"
#include "forecast/scores/node_tally.hpp"
#include "forecast/windows/windows_data.hpp"

namespace halograph {
namespace {

/// A prediction for one of a batch's targets, with the series that it is of.
class Predicted {
 public:
  /// One window's forecasts from one origin.
  struct Sample {
    std::int32_t sequence = 0;
    std::int64_t origin = 0;
    const LocalSeries* series = nullptr;
    std::span<const NodeId> nodes;
    std::int64_t first_row = 0;
  };

  /// The samples that are under way at the target's step.
  [[nodiscard]] static std::vector<Sample> samples_of(const Batch& batch,
                                                      const StagedWindows& staged,
                                                      std::int64_t index) {
    std::vector<Sample> samples;
    for (std::size_t i = 0; i < batch.samples.size(); ++i) {
      const Window& window = batch.plan.windows[batch.samples[i].position];
      const std::int64_t step = batch.plan.step_of(window, batch.step_of_target(index));
      if (step < 0) continue;
      samples.push_back({window.sequence, step + 1, staged.slices.slices()[i].series.get(),
                         *staged.layout.nodes[i], batch.samples[i].first_row});
    }
    return samples;
  }

  Predicted(const Batch& batch, std::int64_t index, const Tensor& prediction,
            const Channels& channels)
      : values_(batch, index, prediction, channels), row_stride_(batch.row_stride) {}

  [[nodiscard]] std::int64_t row_of(const Sample& sample, std::int64_t node) const {
    return sample.first_row + node * row_stride_;
  }
  /// Writes one node's row in the data's units, and within the bounds.
  void read(const Sample& sample, std::int64_t node, double* out) const {
    values_.read(row_of(sample, node), out);
    const Channels& channels = sample.series->channels();
    for (std::int64_t target = 0; target < channels.targets; ++target) {
      const Extent bounds =
          sample.series->bounds(sample.origin - 1, node * channels.features + target);
      for (std::int64_t i = target; i < values_.width(); i += channels.targets)
        out[i] = std::clamp(out[i], bounds.low, bounds.high);
    }
  }

 private:
  HostPrediction values_;
  std::int64_t row_stride_;
};

/// Adds one node's forecasts from one origin, and adds each target's errors to `errors`.
void score_node(const Predicted::Sample& sample, std::int64_t node, const double* predicted,
                ScoreSums& sums, double* errors) {
  const LocalSeries& series = *sample.series;
  const Channels& channels = series.channels();
  for (std::int64_t ahead = 0; ahead < channels.horizon; ++ahead) {
    for (std::int64_t target = 0; target < channels.targets; ++target) {
      const std::int64_t cell = node * channels.features + target;
      if (!series.observed(sample.origin + ahead, cell)) continue;
      const double truth = series.latest(sample.origin + ahead, cell);
      const std::int64_t i = channels.output(ahead, target);
      sums.of(ScoreSums::model, i).add(predicted[i], truth);
      errors[target] += std::abs(predicted[i] - truth);
      for (std::int64_t k = 0; k < std::ssize(sums.quantiles); ++k)
        sums.quantiles[k].add(predicted[(k + 1) * channels.outputs() + i], truth);
    }
  }
}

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
/// columns. Both add up pieces of a fixed size in order, so the threads do not matter.
class Windows::Scorer {
 public:
  Scorer(const Windows& windows, Part part, const Predictor& model, Detail detail)
      : windows_(windows),
        data_(*windows.data_),
        part_(part),
        model_(model),
        sums_(data_.channels().outputs(), data_.options.quantiles),
        restless_(data_.channels().targets) {
    if (detail == Detail::by_node) tally_.emplace(data_.dataset, part, data_.channels().targets);
  }

  std::vector<QuantileScore> quantiles() {
    add_model();
    merge_over_ranks(data_.ctx, sums_.quantiles);
    return sums_.quantiles;
  }

  Evaluation evaluation() {
    add_rules();
    Evaluation found{.quantiles = quantiles()};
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
  using Visit = std::function<void(const Predicted&, const std::vector<Predicted::Sample>&)>;

  [[nodiscard]] Range origins_of(std::size_t sequence) const {
    return origins_in(data_.dataset, sequence, part_, data_.size());
  }

  /// Runs the model, and visits its forecasts from the part's origins.
  void predict(const std::vector<Window>& windows, const Visit& visit) const {
    std::shared_ptr<const StagedWindows> staged;
    for (const Batch& batch :
         windows_.batches(windows, [&](auto next) { staged = std::move(next); })) {
      const Predictions predictions = model_(batch);
      require_fit(predictions, batch, data_.predicted());
      for (std::int64_t i = 0; i < std::ssize(predictions); ++i) {
        std::vector<Predicted::Sample> samples = Predicted::samples_of(batch, *staged, i);
        std::erase_if(samples, [&](const Predicted::Sample& sample) {
          return sample.origin < origins_of(sample.sequence).begin || sample.nodes.empty();
        });
        if (!samples.empty()) visit({batch, i, predictions[i], data_.channels()}, samples);
      }
    }
  }

  void add_model() {
    predict(data_.windows(part_), [&](const Predicted& predicted, const auto& samples) {
      add_prediction(predicted, samples);
    });
  }

  void add_prediction(const Predicted& predicted, const std::vector<Predicted::Sample>& samples) {
    constexpr std::int64_t piece = 512;
    const std::int64_t targets = data_.channels().targets;
    std::vector<std::int64_t> starts = {0};
    starts.reserve(samples.size() + 1);
    for (const Predicted::Sample& sample : samples)
      starts.push_back(starts.back() + std::ssize(sample.nodes));
    const std::int64_t rows = starts.back();
    std::vector parts((rows + piece - 1) / piece,
                      ScoreSums(sums_.outputs, data_.options.quantiles));
    std::vector<double> errors(rows * targets);
    for_each_task(std::ssize(parts), rows * data_.predicted(), [&](std::int64_t i) {
      std::vector<double> values(data_.predicted());
      ScoreSums sums = parts[i];
      std::int64_t at = std::ranges::upper_bound(starts, i * piece) - starts.begin() - 1;
      for (std::int64_t row = i * piece; row < std::min((i + 1) * piece, rows); ++row) {
        if (row == starts[at + 1]) ++at;
        predicted.read(samples[at], row - starts[at], values.data());
        score_node(samples[at], row - starts[at], values.data(), sums, &errors[row * targets]);
      }
      parts[i] = std::move(sums);
    });
    for (const ScoreSums& part : parts) sums_.merge(part);
    if (!tally_) return;
    auto error = errors.begin();
    for (const Predicted::Sample& sample : samples) {
      for (const NodeId node : sample.nodes) {
        for (std::int64_t k = 0; k < targets; ++k)
          tally_->of(sample.sequence, node, k).error += *error++;
      }
    }
  }

  void add_rules() {
    std::optional<std::pair<std::size_t, NodeId>> counted;
    data_.score_rules(part_, [&](std::size_t sequence, NodeId node, std::int64_t target,
                                 const ScoreSums& sums, bool unlearned) {
      sums_.merge(sums, target, data_.channels().targets);
      restless_[target] += sums.restless;
      const std::pair own(sequence, node);
      if (unlearned && std::exchange(counted, own) != own) ++unlearned_;
      if (!tally_) return;
      const Errors baseline = sums.overall(ScoreSums::last_value);
      tally_->of(sequence, node, target) = {baseline.count, sums.overall(ScoreSums::model).absolute,
                                            baseline.absolute};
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
    const auto show = [&](std::int64_t rule, const char* name) {
      shown.push_back(rule);
      found.baselines.push_back({name, {}});
    };
    show(ScoreSums::last_value, "last_value");
    show(ScoreSums::average, "historical_average");
    if (Baselines::reach_a_season(data_.dataset, part_, data_.size()))
      show(ScoreSums::seasonal, "seasonal_naive");
    if (mostly_rests()) show(ScoreSums::resting, "resting_value");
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
      return dataset.cadence.format(dataset.cadence.advance(dataset.sequences[0].start, step));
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
    std::vector<double> values(data_.predicted());
    predict(windows, [&](const Predicted& predicted, const auto& samples) {
      for (std::size_t i = 0; i < traces.size(); ++i) {
        const auto [trace, target] = traces[i];
        for (const Predicted::Sample& sample : samples) {
          if (sample.sequence != trace->of.sequence) continue;
          const auto node = std::ranges::find(sample.nodes, NodeId{trace->of.node});
          if (node == sample.nodes.end()) continue;
          predicted.read(sample, node - sample.nodes.begin(), values.data());
          mine.push_back(
              {i, sample.origin, values[target], values[data_.channels().output(last, target)]});
        }
      }
    });
    for (const std::vector<Point>& theirs : data_.ctx.all_gather(mine)) {
      for (const Point& point : theirs) {
        Trace& trace = *traces[point.trace].first;
        trace.nearest[point.origin - trace.first_step] = point.nearest;
        trace.furthest[point.origin - trace.first_step + last] = point.furthest;
      }
    }
  }

  const Windows& windows_;
  const Data& data_;
  Part part_;
  const Predictor& model_;
  ScoreSums sums_;
  std::vector<std::int64_t> restless_;  ///< For each target.
  std::int64_t unlearned_ = 0;
  std::optional<NodeTally> tally_;
};

Evaluation Windows::evaluate(Part part, const Predictor& model, Detail detail) const {
  return Scorer(*this, part, model, detail).evaluation();
}

std::vector<QuantileScore> Windows::score_quantiles(Part part, const Predictor& model) const {
  return Scorer(*this, part, model, Detail::totals).quantiles();
}

std::vector<double> Windows::in_data_units(const Batch& batch, const Tensor& prediction,
                                           std::int64_t index) const {
  if (index < 0 || index >= std::ssize(batch.frames))
    throw Error(fmt::format("in_data_units: the batch has no target {} from Windows", index));
  require_fit(prediction, batch.targets[index], data_->predicted());
  data_->prepare_slices();
  const StagedWindows staged = data_->stage(batch.plan);
  const Predicted predicted(batch, index, prediction, channels());
  std::vector<double> values(prediction.size());
  for (const Predicted::Sample& sample : Predicted::samples_of(batch, staged, index)) {
    for (std::int64_t node = 0; node < std::ssize(sample.nodes); ++node)
      predicted.read(sample, node, &values[predicted.row_of(sample, node) * data_->predicted()]);
  }
  return values;
}

}  // namespace halograph
