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

  /// Tallies the batch's forecasts from these origins, whichever replica made them. Collective.
  void check(const std::vector<std::int64_t>& origins, const Predicted& predicted,
             std::int64_t width) {
    if (origins.empty()) return;
    const std::int64_t each = nodes_ * calibration_.width();
    std::vector<std::int64_t> own;
    std::vector<float> tallies;
    std::vector<double> values(width);
    for (const Predicted::Sample& sample : predicted.samples) {
      if (!std::ranges::binary_search(origins, sample.origin)) continue;
      tallies.resize(tallies.size() + each);
      for (std::int64_t row = 0; row < nodes_; ++row) {
        predicted.read_plain(sample, row, values.data());
        calibration_.tally(*sample.series, row, sample.origin, values.data(),
                           &tallies[own.size() * each + row * calibration_.width()]);
      }
      own.push_back(sample.origin);
    }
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
    found.push_back({window.sequence, step + 1, staged.slices.slices()[i].series.get(),
                     *staged.layout.nodes[i], batch.samples[i].first_row});
  }
  return found;
}

Predicted::Predicted(const Batch& batch, std::int64_t index, const Tensor& prediction,
                     std::vector<Sample> wanted, const Calibration* calibration)
    : samples(std::move(wanted)), row_stride_(batch.row_stride), calibration_(calibration) {
  if (!samples.empty()) values_.emplace(batch, index, prediction, samples[0].series->channels());
}

void Predicted::read(const Sample& sample, std::int64_t node, double* out) const {
  read_plain(sample, node, out);
  if (sample.factors)
    calibration_->apply(*sample.factors, *sample.series, node, sample.origin, out);
  const Channels& channels = sample.series->channels();
  for (std::int64_t target = 0; target < channels.targets; ++target) {
    const Extent bounds =
        sample.series->bounds(sample.origin - 1, node * channels.features + target);
    for (std::int64_t i = target; i < values_.value().width(); i += channels.targets)
      out[i] = std::clamp(out[i], bounds.low, bounds.high);
  }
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
  // A batch is visited while the device works on the next.
  std::shared_ptr<const StagedWindows> staged;
  std::shared_ptr<const StagedWindows> staged_before;
  std::vector<Predicted> waiting;
  for (const Batch& batch : batches(windows, [&](auto next) { staged = std::move(next); })) {
    const Predictions predictions = model(batch);
    require_fit(predictions, batch, data.predicted());
    std::ranges::for_each(std::exchange(waiting, {}), visit);
    staged_before = staged;
    for (std::int64_t i = 0; i < std::ssize(predictions); ++i) {
      std::vector<Predicted::Sample> samples = Predicted::samples_of(batch, *staged, i);
      if (!checker) std::erase_if(samples, early);
      Predicted predicted(batch, i, predictions[i], std::move(samples),
                          checker ? &checker->calibration() : nullptr);
      if (checker) {
        std::vector<std::int64_t> checked;
        for (const Window& window : batch.plan.windows) {
          if (checker->calibration().checks(data.time_of(0, window.origin())))
            checked.push_back(window.origin());
        }
        checker->check(checked, predicted, data.predicted());
        std::erase_if(predicted.samples, early);
        std::ranges::sort(predicted.samples, {}, &Predicted::Sample::origin);
        for (Predicted::Sample& sample : predicted.samples)
          sample.factors = checker->factors_at(sample.origin);
      }
      waiting.push_back(std::move(predicted));
    }
  }
  std::ranges::for_each(waiting, visit);
}

std::vector<double> Windows::in_data_units(const Batch& batch, const Tensor& prediction,
                                           std::int64_t index) const {
  if (index < 0 || index >= std::ssize(batch.frames))
    throw Error(fmt::format("in_data_units: the batch has no target {} from Windows", index));
  require_fit(prediction, batch.targets[index], data_->predicted());
  data_->prepare_slices();
  const StagedWindows staged = data_->stage(batch.plan);
  const Predicted predicted(batch, index, prediction, Predicted::samples_of(batch, staged, index));
  std::vector<double> values(prediction.size());
  for (const Predicted::Sample& sample : predicted.samples) {
    for (std::int64_t node = 0; node < std::ssize(sample.nodes); ++node)
      predicted.read(sample, node, &values[predicted.row_of(sample, node) * data_->predicted()]);
  }
  return values;
}

}  // namespace halograph
