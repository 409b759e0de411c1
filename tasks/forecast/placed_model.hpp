#pragma once

#include <halograph/tasks/forecast/trained_model.hpp>

namespace halograph {

/// A trained model on some nodes, with `weights` from `weights_for`. `fixed` says that they
/// are one series on a fixed graph. Collective.
///
/// If they are then all of the model's nodes and some more, the old ones are forecast as they were,
/// on the model's own graph. A second pass over all nodes gives the new ones' forecasts.
[[nodiscard]] std::unique_ptr<Model> placed_model(const TrainedModel& trained,
                                                  const std::vector<Weight>& weights,
                                                  const Placement& nodes,
                                                  const std::vector<std::string>& ids, bool fixed);

}  // namespace halograph
