#pragma once

#include <halograph/tasks/forecast/trained_model.hpp>
#include <halograph/tasks/forecast/windows.hpp>
#include <halograph/train/task.hpp>

namespace halograph {

/// Forecasting, as the trainer sees it.
class ForecastTask final : public Task {
 public:
  /// How a run goes on from another.
  struct Start {
    std::vector<Weight> weights{};  ///< None for a fresh model.
    /// Whether the weights were fitted to the validation part, which then says nothing of
    /// intervals or of a blend's shares.
    bool knows_validation = false;
    std::function<void(Recipe&)> adjust{};
  };

  /// `described` is the model to train, without weights. `facts` are of the data and the start.
  /// Collective.
  ForecastTask(Windows windows, std::shared_ptr<const TrainedModel> described, Facts facts,
               const Start& start);

  [[nodiscard]] TaskInfo info() const override;
  [[nodiscard]] const Module& model() const override { return *model_; }
  [[nodiscard]] Batches training_batches(int epoch) const override { return windows_.train(epoch); }
  [[nodiscard]] Tensor loss(const Batch& batch, State& state) const override {
    return model_->loss(batch, state);
  }
  [[nodiscard]] std::optional<Validation> validate() const override;
  void finish() override;

 private:
  /// The windows that a blend's shares are fitted to.
  struct Judged {
    Part part = Part::validation;
    std::int64_t first_batch = 0;
    std::int64_t origins = 0;  ///< As many as they count for.
  };

  /// Collective.
  [[nodiscard]] const Judged& judged() const;
  [[nodiscard]] Batches batches_of(const Judged& judged) const;

  Windows windows_;
  std::shared_ptr<const TrainedModel> described_;
  Facts facts_;
  std::unique_ptr<Model> model_;
  Recipe recipe_;
  bool knows_validation_;
  mutable std::optional<Judged> judged_;  ///< Found when it is first needed.
};

}  // namespace halograph
