#pragma once

#include <array>

/// Where the parts of a `LinkHistory`'s channels begin.
namespace halograph::link_channels {

/// A count is kept for each: every step that passes multiplies it by this.
inline constexpr std::array<float, 4> decays = {0, 0.5F, 0.85F, 1};

// Of nodes and of pairs.
inline constexpr int sent = 0;
inline constexpr int received = 4;

// Of nodes.
inline constexpr int contacts = 8;
inline constexpr int last_active = 9;
inline constexpr int first_active = 10;
inline constexpr int ever_active = 11;

// Of pairs.
inline constexpr int last_sent = 8;
inline constexpr int last_received = 9;
inline constexpr int common = 10;
inline constexpr int rare_common = 11;
inline constexpr int new_common = 12;
inline constexpr int unanswered = 13;
inline constexpr int loop = 14;
inline constexpr int log_chance = 15;

}  // namespace halograph::link_channels
