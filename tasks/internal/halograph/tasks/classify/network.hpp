#pragma once

#include <halograph/tasks/classify/classify.hpp>

namespace halograph {

/// The settings' own, or else the ready one.
[[nodiscard]] std::unique_ptr<Network> make_classifying_network(Context& ctx,
                                                                const ClassifierSettings& settings);

}  // namespace halograph
