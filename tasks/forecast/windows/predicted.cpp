#include "forecast/windows/predicted.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include <halograph/train/plans.hpp>

namespace halograph {
namespace {

/// Follows one series' forecasts in time order, and gives each the factors that held at its origin.
class Checker {
 public:
  Checker(Context& ctx, Calibration calibration, std::int64_t nodes, std::int64_t horizon)
      : ctx_(ctx), calibration_(std::move(calibration)), nodes_(nodes), horizon_(horizon) {}

  [[nodiscard]] const Calibration& calibration() const { return calibration_; }

  /// Shares the tallies of a batch's forecasts from the origins in `own` with the other replicas.
  /// Collective.
  void check(const std::vector<std::int64_t>& own, const std::vector<float>& tallies) {
    const std::int64_t each = nodes_ * calibration_.width();
    const auto all_origins = ctx_.all_gather(own);
    const auto all_tallies = ctx_.all_gather(tallies);
    for (int rank = ctx_.shard(); rank < ctx_.grid().ranks(); rank += ctx_.grid().shards) {
      auto next = all_tallies[rank].begin();
      for (const std::int64_t origin : all_origins[rank]) {
        waiting_[origin].assign(next, next + each);
        next += each;
      }
    }
  }

  /// Origins must not fall from call to call.
  [[nodiscard]] Calibration::Factors factors_at(std::int64_t origin) {
    while (!waiting_.empty() && waiting_.begin()->first + horizon_ <= origin)
      calibration_.add(std::move(waiting_.extract(waiting_.begin()).mapped()));
    return calibration_.factors();
  }

 private:
  Context& ctx_;
  Calibration calibration_;
  std::int64_t nodes_;
  std::int64_t horizon_;
  /// By origin: the tallies of forecasts whose readings have not all come yet.
  std::map<std::int64_t, std::vector<float>> waiting_;
};

}  // namespace

std::vector<Predicted::Sample> Predicted::samples_of(const Batch& batch,
                                                     const StagedWindows& staged,
                                                     std::int64_t index) {
  std::vector<Sample> found;
  for (std::size_t i = 0; i < batch.samples.size(); ++i) {
    const Window& window = batch.plan.windows[batch.samples[i].position];
    const std::int64_t step = batch.plan.step_of(window, batch.step_of_target(index));
    if (step < 0 || staged.layout.nodes[i]->empty()) continue;
    found.push_back(
        {i, window.sequence, step + 1, *staged.layout.nodes[i], batch.samples[i].first_row});
  }
  return found;
}

Predicted::Predicted(const DeviceSeries& series, const Batch& batch, std::int64_t index,
                     const Tensor& prediction, std::vector<Sample> wanted)
    : samples(std::move(wanted)),
      ctx_(prediction.context()),
      rows_(samples.empty() ? 0 : prediction.dim(0) * prediction.dim(1)),
      row_stride_(batch.row_stride),
      width_(prediction.dim(2)),
      outputs_(batch.targets[index].values.dim(2)),
      truth_(ctx_, rows_ * outputs_ * sizeof(double)) {
  if (samples.empty()) return;
  DeviceSeries::Finish finish{.scored = std::vector<bool>(batch.samples.size()),
                              .factors = std::vector<Calibration::Factors>(batch.samples.size()),
                              .truth = &truth_};
  for (const Sample& sample : samples) {
    finish.scored[sample.index] = true;
    finish.factors[sample.index] = sample.factors;
  }
  values_ = series.finished(batch, index, prediction, finish);
}

void Predicted::sum_errors(kernels::SumErrors op) const {
  op.values = values_.as<double>();
  op.truth = truth_.as<double>();
  op.rows = rows_;
  op.outputs = outputs_;
  op.levels = width_ / outputs_ - 1;
  run_forecast_op(ctx_, op);
}

void Windows::predict(Part part, std::vector<Window> windows, const Predictor& model,
                      const std::function<void(const Predicted&)>& visit) const {
  const Data& data = *data_;
  const auto early = [&](const Predicted::Sample& sample) {
    return sample.origin < origins_in(data.dataset, sample.sequence, part, data.size()).begin;
  };
  std::optional<Checker> checker;
  if (std::optional<Calibration> rule = data.calibration(); rule && !windows.empty()) {
    const std::vector<Window> before = data.checked_before(*rule, windows[0].origin());
    windows.insert(windows.begin(), before.begin(), before.end());
    checker.emplace(data.ctx, std::move(*rule), std::ssize(*data.graphs.rows_of(0)),
                    data.options.horizon);
  }
  std::shared_ptr<const StagedWindows> staged;
  std::shared_ptr<const DeviceSeries> series;
  const auto checked = [&](std::int64_t origin) {
    return checker->calibration().checks(data.time_of(0, origin));
  };
  // With calibration a batch has one target.
  const auto check = [&](const Batch& batch, const Tensor& prediction,
                         const std::vector<Predicted::Sample>& samples) {
    if (std::ranges::none_of(batch.plan.windows, checked, &Window::origin)) return;
    std::vector<std::int64_t> own;
    std::vector<float> tallies;
    for (const Predicted::Sample& sample : samples) {
      if (!checked(sample.origin)) continue;
      const std::vector<float> more = checker->calibration().tally_all(
          *staged->slices.slices()[sample.index].series, sample.origin,
          series->plain(batch, 0, prediction, sample.index));
      tallies.insert(tallies.end(), more.begin(), more.end());
      own.push_back(sample.origin);
    }
    checker->check(own, tallies);
  };
  const auto keep = [&](auto next, auto on_device) {
    staged = std::move(next);
    series = std::move(on_device);
  };
  for (const Batch& batch : batches(windows, false, keep)) {
    const Predictions predictions = model(batch);
    require_fit(predictions, batch, data.predicted());
    for (std::int64_t i = 0; i < std::ssize(predictions); ++i) {
      std::vector<Predicted::Sample> samples = Predicted::samples_of(batch, *staged, i);
      if (checker) check(batch, predictions[i], samples);
      std::erase_if(samples, early);
      if (checker) {
        std::ranges::sort(samples, {}, &Predicted::Sample::origin);
        for (Predicted::Sample& sample : samples)
          sample.factors = checker->factors_at(sample.origin);
      }
      visit({*series, batch, i, predictions[i], std::move(samples)});
    }
    series.reset();
  }
}

std::vector<double> Windows::in_data_units(const Batch& batch, const Tensor& prediction,
                                           std::int64_t index) const {
  if (index < 0 || index >= std::ssize(batch.frames))
    throw Error(fmt::format("in_data_units: the batch has no target {} from Windows", index));
  require_fit(prediction, batch.targets[index], data_->predicted());
  data_->prepare_slices();
  const DeviceSeries series(data_->ctx, data_->stage(batch.plan, false).slices,
                            data_->device_options());
  return download<double>(data_->ctx, series.finished(batch, index, prediction, {}),
                          prediction.size());
}

}  // namespace halograph
