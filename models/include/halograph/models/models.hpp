#pragma once

#include <memory>
#include <string>
#include <vector>

#include <halograph/datasets/usual_range.hpp>
#include <halograph/models/channels.hpp>
#include <halograph/nn/cell.hpp>
#include <halograph/train/batch.hpp>

namespace halograph {

struct ModelSettings {
  std::string name = "default";
  int hidden = 64;
  int hops = 2;
  /// For `train`, a 0 means 12, or less where the data is too short for that.
  WindowSize size{0, 0};
  bool carry_state = false;
  int layers = 1;                   ///< Cells, one on another.
  std::vector<double> quantiles{};  ///< Ascending levels to forecast as well.
  /// The default model averages this many of its kind. For `train`, 0 means as suits the data.
  int members = 0;

  // `train` sets the rest from the data.

  int targets = 0;  ///< As in `Windows::Options`.
  int known = 0;
  int edge_types = 1;
  int width = 64;         ///< Of the default model's head.
  int embedding = 0;      ///< The channels that it learns for each node.
  int links = 0;          ///< The rank of its learned graphs, or 0 for none.
  bool own_units = true;  ///< As in `Channels`.

  /// What all forecasts lie within. If not given, that is found for each node from its readings.
  std::optional<Extent> bounds{};

  [[nodiscard]] Channels channels(std::int64_t features) const {
    return channels_of(features, targets, known, size.horizon, own_units);
  }
  /// Whether it uses `hops`. The other cells' reach is part of their definition.
  [[nodiscard]] bool has_hops() const;
  /// Whether it reads `Batch::ahead`.
  [[nodiscard]] bool looks_ahead() const { return name == "default" || known > 0; }
  /// Whether it has parameters for each node, and so serves those nodes alone.
  [[nodiscard]] bool knows_nodes() const { return name == "agcrn" || embedding > 0; }
};

/// A ready model on the batches of `Windows`. A call starts from `state` if the batch continues
/// another, and leaves its last state there.
class Model : public Module {
 public:
  virtual ~Model() = default;

  /// The forecast, and then each quantile's. Those never cross.
  [[nodiscard]] virtual Predictions predict(const Batch& batch, State& state) const = 0;
  /// The masked MAE, plus the quantiles' mean pinball loss, with the batch's weights.
  [[nodiscard]] virtual Tensor loss(const Batch& batch, State& state) const = 0;
  /// Sets the factors on the quantiles' distances below and above the forecast. They start at 1.
  virtual void stretch_intervals(double below, double above) const = 0;
};

[[nodiscard]] std::vector<std::string> model_names();

/// `nodes` is where the nodes lie, for a model that knows them.
/// Throws, listing the names there are, for an unknown one.
[[nodiscard]] std::unique_ptr<Model> make_model(const Placement& nodes,
                                                const ModelSettings& settings,
                                                std::int64_t features);

/// `model` as a function that keeps the state between batches, and replays its steps.
[[nodiscard]] Predictor predictor_of(const Model& model);

}  // namespace halograph
