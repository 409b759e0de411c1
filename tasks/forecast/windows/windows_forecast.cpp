#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include <halograph/parallel/user_order.hpp>
#include <halograph/train/plans.hpp>
#include "forecast/series/tail.hpp"
#include "forecast/windows/rollout.hpp"
#include "forecast/windows/windows_data.hpp"

namespace halograph {
namespace {

/// The step after the last with an observed target on any shard.
std::int64_t after_last_target(Context& ctx, const LocalSeries& series) {
  std::int64_t end = series.steps();
  while (end > series.first_step() && !series.has_target(end - 1)) --end;
  for (const auto& theirs : ctx.all_gather(std::vector{end})) end = std::max(end, theirs[0]);
  return end;
}

/// For each of `steps` from `origin`, whether each known feature is given for some node.
std::vector<bool> steps_with_known(Context& ctx, const LocalSeries& series, std::int64_t origin,
                                   std::int64_t steps) {
  const std::int64_t known = series.channels().known;
  std::vector<std::uint8_t> given(steps * known);
  for (std::int64_t i = 0; i < std::ssize(given); ++i) {
    for (std::int64_t node = 1; node <= series.nodes(); ++node) {
      if (series.observed(origin + i / known, node * series.features() - known + i % known))
        given[i] = 1;
    }
  }
  given = on_any_rank(ctx, std::move(given));
  std::vector<bool> whole(steps, true);
  for (std::int64_t i = 0; i < std::ssize(given); ++i)
    whole[i / known] = whole[i / known] && given[i] != 0;
  return whole;
}

void require_past(const Dataset& dataset, std::int64_t origin, int window) {
  if (origin < (dataset.independent ? 1 : window)) {
    throw Error(
        fmt::format("the model reads {} steps to make a forecast, but the data has {} before it",
                    window, origin));
  }
}

/// Throws unless the data has the known features for a forecast of `steps` from `origin`, at all
/// steps ahead that are not `closed`.
void require_known(Context& ctx, const Dataset& dataset, const LocalSeries& series,
                   std::int64_t origin, int steps,
                   const std::function<bool(std::int64_t)>& closed) {
  const Channels& channels = series.channels();
  const std::int64_t needed = whole_horizons(steps, channels);
  const std::vector<bool> whole =
      steps_with_known(ctx, series, origin, std::min(needed, series.steps() - origin));
  std::int64_t given = 0;
  while (given < needed && ((given < std::ssize(whole) && whole[given]) || closed(given))) ++given;
  if (given < needed) {
    throw Error(fmt::format(
        "the model needs {} for the {} step(s) after the last reading, but the data has {}: add "
        "those rows, and leave blank only what is to be forecast",
        fmt::join(dataset.features.end() - channels.known, dataset.features.end(), ", "), needed,
        given));
  }
}

/// `[steps, nodes, known features]` from `origin` on.
std::vector<double> known_from(const LocalSeries& series, std::int64_t origin, int steps) {
  const Channels& channels = series.channels();
  std::vector<double> known;
  for (std::int64_t step = origin; step < origin + whole_horizons(steps, channels); ++step) {
    for (std::int64_t cell = 0; cell < series.cells(); ++cell) {
      if (channels.is_known(cell % channels.features))
        known.push_back(
            step < series.steps() && series.observed(step, cell) ? series.latest(step, cell) : NAN);
    }
  }
  return known;
}

void require_steps(const Dataset& dataset, const std::vector<int>& steps) {
  if ((!steps.empty() && steps.size() != dataset.sequences.size()) ||
      std::any_of(steps.begin(), steps.end(), [](int count) { return count < 0; })) {
    throw Error(fmt::format("forecast: needs a number of steps for each of the {} sequence(s)",
                            dataset.sequences.size()));
  }
}

}  // namespace

/// Forecasts one batch of sequences after another. A rank follows its shard's nodes of a sequence
/// that has a lasting placement, and all nodes of any other.
class Windows::Forecasting {
 public:
  Forecasting(Data& data, const Predictor& model, const std::vector<int>& steps,
              const Timetable& trained, std::optional<std::int64_t> origin)
      : data_(data),
        ctx_(data.ctx),
        options_(data.options),
        model_(model),
        steps_(steps),
        trained_(trained),
        origin_(origin),
        calibration_(data.calibration()) {}

  void add(Range sequences, std::vector<Forecast>& forecasts) {
    first_ = sequences.begin;
    endings_.clear();
    for (std::int64_t i = sequences.begin; i < sequences.end; ++i) endings_.push_back(ending_of(i));
    calibrate();
    roll_out();
    // The first try shows whose past matters. That may move other forecasts onto their bounds.
    if (settle_sensitive(false)) {
      roll_out();
      if (settle_sensitive(true)) roll_out();
    }
    for (const Rollout& rollout : rollouts_)
      forecasts.push_back({rollout.origin(), {}, rollout.steps(), rollout.closed_steps()});
    gather_values(std::span(forecasts).subspan(first_));
    gather_lacks(std::span(forecasts).subspan(first_));
  }

 private:
  struct Ending {
    Tail tail;
    std::int64_t origin = 0;
    bool by_shard = false;        ///< Whether each shard follows other nodes.
    std::vector<double> known{};  ///< As in `Rollout`.
    std::vector<NodeId> active{};
    int steps = -1;  ///< As in `Rollout`.
  };

  [[nodiscard]] Range window_before(std::int64_t origin) const {
    return {std::max<std::int64_t>(origin - options_.window, 0), origin};
  }

  [[nodiscard]] Ending ending_of(std::int64_t sequence) {
    // So that a short gap at the window's start needs no further read.
    const std::int64_t margin = options_.idle ? 0 : 16;
    const Channels& channels = data_.channels();
    const Sequence& own = data_.dataset.sequences[sequence];
    const NodeList rows = data_.graphs.rows_of(sequence);
    const int steps = steps_.empty() ? options_.horizon : steps_[sequence];
    // With state carried, a batch that starts before this much ends before the origin.
    const std::int64_t carried = options_.carry_state ? options_.window + options_.horizon : 0;
    const bool checks = calibration_ && !data_.checked_before(*calibration_, own.steps()).empty();
    const std::int64_t needed =
        options_.window + carried + data_.reach() + (checks ? Calibration::memory(channels) : 0);
    std::int64_t count =
        needed + margin + (channels.known > 0 ? whole_horizons(steps, channels) : 0);
    for (;; count *= 2) {
      Ending ending{{data_.reader, static_cast<std::size_t>(sequence),
                     rows ? *rows : all_nodes(own.nodes()), count},
                    own.steps(),
                    rows != nullptr};
      if (!steps_.empty()) ending.steps = steps;
      if (options_.carry_state || checks) ending.tail.settle_all();
      if (channels.known > 0) {
        const LocalSeries all = ending.tail.until(own.steps());
        ending.origin = origin_ ? steps_before(data_.dataset, sequence, *origin_)
                                : after_last_target(ctx_, all);
        if (all.first_step() > std::max<std::int64_t>(ending.origin - needed, 0)) continue;
        require_past(data_.dataset, ending.origin, options_.window);
        const auto is_closed = [&](std::int64_t ahead) {
          return closed(all.time_of(ending.origin + ahead));
        };
        if (steps_.empty()) ending.steps = Rollout::usual_steps(options_.horizon, is_closed);
        require_known(ctx_, data_.dataset, all, ending.origin, ending.steps, is_closed);
        ending.known = known_from(all, ending.origin, ending.steps);
      } else {
        require_past(data_.dataset, ending.origin, options_.window);
      }
      ending.tail.settle_gaps(window_before(ending.origin));
      if (const ActiveSeries* lists = data_.reader.active(sequence))
        ending.active = lists->nodes_in(window_before(ending.origin));
      return ending;
    }
  }

  /// The data's own timetable takes a pass over it, and matters only where the model's has no
  /// reading.
  [[nodiscard]] bool closed(std::int64_t time) {
    const Dataset& dataset = data_.dataset;
    if (trained_.open(dataset.cadence, time)) return false;
    if (!given_) {
      given_ = data_.timetable(
          [&](std::size_t i) {
            return Range{0, dataset.sequences[i].steps()};
          },
          data_.channels().known > 0);
    }
    return trained_.closed(dataset.cadence, time, *given_);
  }

  /// Makes the one series' latest checked forecasts again.
  void calibrate() {
    if (!calibration_) return;
    const Ending& ending = endings_[0];
    const auto series = std::make_shared<const LocalSeries>(ending.tail.until(ending.origin));
    std::vector predicted(1, std::vector<double>(series->nodes() * data_.predicted()));
    for (const Window& window : data_.checked_before(*calibration_, ending.origin)) {
      if (window.origin() + options_.horizon > ending.origin) break;
      predict({window}, {series}, predicted);
      calibration_->add(calibration_->tally_all(*series, window.origin(), predicted[0]));
    }
  }

  void roll_out() {
    rollouts_.clear();
    for (const Ending& ending : endings_) {
      const Rollout::Options options{
          .steps = ending.steps,
          .read = static_cast<int>(window_before(ending.origin).size()),
          .kept = options_.carry_state ? INT32_MAX : options_.window + data_.reach(),
          .quantiles = std::ssize(options_.quantiles),
          .closed = [this](std::int64_t time) { return closed(time); },
          .calibration = calibration_ ? &*calibration_ : nullptr,
          .factors = calibration_ ? calibration_->factors() : nullptr};
      rollouts_.emplace_back(std::make_shared<LocalSeries>(ending.tail.until(ending.origin)),
                             ending.known, options);
    }
    while (!std::ranges::all_of(rollouts_, &Rollout::done)) add_horizon();
  }

  /// Whether any rank had to read more. With `all`, they then read all that is left.
  bool settle_sensitive(bool all) {
    std::uint8_t more = 0;
    for (std::size_t i = 0; i < endings_.size(); ++i)
      more |= endings_[i].tail.settle(rollouts_[i].sensitive()) ? 1U : 0U;
    if (on_any_rank(ctx_, {more})[0] == 0) return false;
    for (std::size_t i = 0; all && i < endings_.size(); ++i) endings_[i].tail.settle_all();
    return true;
  }

  void add_horizon() {
    std::vector<std::shared_ptr<const LocalSeries>> inputs(rollouts_.size());
    std::vector<std::vector<double>> predicted(rollouts_.size());
    std::vector<Window> windows;
    for (std::size_t i = 0; i < rollouts_.size(); ++i) {
      if (rollouts_[i].done()) continue;
      inputs[i] = rollouts_[i].inputs();
      predicted[i] = rollouts_[i].at_rest(options_.idle.value_or(0));
      const auto end = static_cast<std::int32_t>(rollouts_[i].end());
      const std::int32_t length = options_.carry_state ? end : std::min(end, options_.window);
      if (!options_.idle || !endings_[i].active.empty())
        windows.push_back({static_cast<std::int32_t>(first_ + i), end - length, length});
    }
    predict(windows, inputs, predicted);
    for (std::size_t i = 0; i < rollouts_.size(); ++i) {
      if (inputs[i]) rollouts_[i].add(std::move(predicted[i]));
    }
  }

  /// `inputs` and `predicted` have an entry for each sequence of the batch.
  void predict(const std::vector<Window>& windows,
               const std::vector<std::shared_ptr<const LocalSeries>>& inputs,
               std::vector<std::vector<double>>& predicted) {
    const auto active = [&](const Window& window) {
      return endings_[window.sequence - first_].active;
    };
    for (const BatchPlan& plan : data_.plan(windows)) {
      const WindowGraphs::Layout layout =
          options_.idle ? data_.graphs.lay_out(plan, active) : data_.graphs.lay_out(plan);
      const DeviceSeries series(ctx_, {slices_of(layout, inputs), true}, data_.device_options());
      Batch batch = series.gather(data_.graphs.join(layout), plan, layout.samples);
      series.add_rules(batch);
      const Predictions predictions = model_(batch);
      require_fit(predictions, batch, data_.predicted());
      share_predictions(series, batch, layout, predictions, predicted);
    }
  }

  [[nodiscard]] std::vector<Slice> slices_of(
      const WindowGraphs::Layout& layout,
      const std::vector<std::shared_ptr<const LocalSeries>>& inputs) const {
    std::vector<Slice> slices;
    for (std::size_t k = 0; k < layout.samples.size(); ++k) {
      const Window& window = layout.plan.windows[layout.samples[k].position];
      const Range steps = data_.steps_read(layout.plan, window);
      const std::shared_ptr<const LocalSeries>& own = inputs[window.sequence - first_];
      if (steps.begin < own->first_step()) {
        slices.push_back(data_.slicer->slice(window.sequence, *layout.nodes[k], steps));
      } else if (endings_[window.sequence - first_].by_shard) {
        slices.push_back({own, steps});
      } else {
        slices.push_back({std::make_shared<LocalSeries>(own->of_rows(*layout.nodes[k])), steps});
      }
    }
    return slices;
  }

  /// Writes the predictions of the windows that end in the batch, whichever rank made them.
  void share_predictions(const DeviceSeries& series, const Batch& batch,
                         const WindowGraphs::Layout& layout, const Predictions& predictions,
                         std::vector<std::vector<double>>& predicted) const {
    const std::int64_t width = data_.predicted();
    std::vector<std::array<std::int64_t, 2>> places;
    std::vector<double> mine;
    for (std::int64_t i = 0; i < std::ssize(predictions); ++i) {
      std::vector<double> values;
      for (std::size_t k = 0; k < batch.samples.size(); ++k) {
        const Window& window = batch.plan.windows[batch.samples[k].position];
        if (batch.plan.step_of(window, batch.step_of_target(i)) + 1 != window.origin()) continue;
        if (values.empty()) values = series.plain(batch, i, predictions[i]);
        const std::int64_t own = window.sequence - first_;
        const std::vector<NodeId>& nodes = *layout.nodes[k];
        mine.resize(mine.size() + nodes.size() * width);
        for (std::int64_t row = 0; row < std::ssize(nodes); ++row) {
          std::copy_n(&values[(batch.samples[k].first_row + row) * width], width,
                      &mine[places.size() * width]);
          places.push_back({own, endings_[own].by_shard ? row : number(nodes[row])});
        }
      }
    }
    const auto all_places = ctx_.all_gather(places);
    const auto all_values = ctx_.all_gather(mine);
    for (int rank = 0; rank < ctx_.grid().ranks(); ++rank) {
      for (std::int64_t i = 0; i < std::ssize(all_places[rank]); ++i) {
        const auto [own, row] = all_places[rank][i];
        if (endings_[own].by_shard && rank % ctx_.grid().shards != ctx_.shard()) continue;
        std::copy_n(all_values[rank].begin() + i * width, width,
                    predicted[own].begin() + row * width);
      }
    }
  }

  /// Whether this rank is the one that gives its nodes' results.
  [[nodiscard]] bool speaks_for(const Ending& ending) const {
    return ending.by_shard ? ctx_.replica() == 0 : ctx_.is_main();
  }

  /// Puts all shards' values in the user's order of nodes.
  void gather_values(std::span<Forecast> forecasts) const {
    const std::int64_t columns = data_.predicted() / options_.horizon;
    RowCollector<double> rows(columns);
    std::vector<std::int64_t> starts = {0};
    for (std::size_t i = 0; i < rollouts_.size(); ++i) {
      const std::int64_t nodes = data_.dataset.sequences[first_ + i].nodes();
      const double* next = rollouts_[i].values().data();
      for (std::int64_t step = 0; speaks_for(endings_[i]) && step < forecasts[i].steps; ++step) {
        for (const NodeId node : endings_[i].tail.nodes())
          rows.add(starts.back() + step * nodes + number(node),
                   std::exchange(next, next + columns));
      }
      starts.push_back(starts.back() + forecasts[i].steps * nodes);
    }
    const std::vector<double> all = rows.collect(ctx_, starts.back());
    for (std::size_t i = 0; i < forecasts.size(); ++i)
      forecasts[i].values.assign(all.begin() + starts[i] * columns,
                                 all.begin() + starts[i + 1] * columns);
  }

  void gather_lacks(std::span<Forecast> forecasts) const {
    using Entry = std::array<std::int32_t, 3>;
    std::vector<Entry> mine;
    for (std::int32_t i = 0; i < std::ssize(rollouts_); ++i) {
      if (!speaks_for(endings_[i])) continue;
      for (const auto& [row, target, lack] : rollouts_[i].lacks())
        mine.push_back({i, number(endings_[i].tail.nodes()[row]), static_cast<std::int32_t>(lack)});
    }
    for (const auto& theirs : ctx_.all_gather(mine)) {
      for (const auto& [sequence, node, lack] : theirs)
        forecasts[sequence].remarks.add(NodeId{node}, static_cast<Lack>(lack));
    }
    for (Forecast& forecast : forecasts) forecast.remarks.sort();
  }

  Data& data_;
  Context& ctx_;
  const Options& options_;
  const Predictor& model_;
  const std::vector<int>& steps_;
  const Timetable& trained_;
  std::optional<std::int64_t> origin_;
  std::optional<Timetable> given_;
  std::optional<Calibration> calibration_;
  // Of the present batch of sequences.
  std::int64_t first_ = 0;
  std::vector<Ending> endings_;
  std::vector<Rollout> rollouts_;
};

std::vector<Windows::Forecast> Windows::forecast(const Predictor& model,
                                                 const std::vector<int>& steps,
                                                 const Timetable& trained,
                                                 std::optional<std::int64_t> origin) const {
  require_steps(data_->dataset, steps);
  const std::int64_t count = std::ssize(data_->dataset.sequences);
  const std::int64_t at_once = data_->options.batch_size;
  if (data_->options.carry_state) data_->prepare_slices();
  Forecasting forecasting(*data_, model, steps, trained, origin);
  std::vector<Forecast> forecasts;
  forecasts.reserve(count);
  for (std::int64_t first = 0; first < count; first += at_once)
    forecasting.add({first, std::min(first + at_once, count)}, forecasts);
  return forecasts;
}

}  // namespace halograph
