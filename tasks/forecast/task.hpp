#pragma once

#include <halograph/tasks/forecast/trained_model.hpp>
#include <halograph/tasks/forecast/windows.hpp>
#include <halograph/train/task.hpp>

namespace halograph {

/// Forecasting, as the trainer sees it.
class ForecastTask final : public Task {
 public:
  /// `described` is the model to train, without weights. `facts` are of the data. Collective.
  ForecastTask(Windows windows, std::shared_ptr<const TrainedModel> described, Facts facts);

  [[nodiscard]] TaskInfo info() const override;
  [[nodiscard]] const Module& model() const override { return *model_; }
  [[nodiscard]] Batches training_batches(int epoch) const override { return windows_.train(epoch); }
  [[nodiscard]] Tensor loss(const Batch& batch, State& state) const override {
    return model_->loss(batch, state);
  }
  [[nodiscard]] std::optional<Validation> validate() const override;
  void finish() override;

 private:
  Windows windows_;
  std::shared_ptr<const TrainedModel> described_;
  Facts facts_;
  std::unique_ptr<Model> model_;
};

}  // namespace halograph
