#pragma once

#include <halograph/datasets/dataset.hpp>
#include <halograph/kernels/channels.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// `targets` of 0 means all features that are not known in advance. Throws if they do not fit.
[[nodiscard]] Channels channels_of(std::int64_t features, std::int64_t targets, std::int64_t known,
                                   std::int64_t horizon, bool own_units = true);

/// Throws unless the quantiles' levels ascend, between 0 and 1.
void require_levels(const std::vector<double>& levels);

}  // namespace halograph
