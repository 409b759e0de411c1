#pragma once

#include <cstdint>

/// Counter-based random numbers: a draw depends on its keys alone, not on who draws it or when.
namespace halograph::kernels {

/// Folds one more key into a seed, with SplitMix64's finaliser.
[[nodiscard]] constexpr std::uint64_t mix(std::uint64_t seed, std::uint64_t key) {
  std::uint64_t bits = seed + (key + 1) * 0x9e3779b97f4a7c15U;
  bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111ebU;
  return bits ^ (bits >> 31U);
}

/// In [0, 1).
[[nodiscard]] constexpr float uniform(std::uint64_t bits) {
  return static_cast<float>(bits >> 40U) * 0x1p-24F;
}

}  // namespace halograph::kernels
