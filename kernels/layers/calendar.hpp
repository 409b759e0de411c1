#pragma once

#include <cmath>

#include <halograph/kernels/user_kernel.hpp>

#include "anywhere.hpp"

namespace halograph::kernels {

/// A call of `calendar_kernel`, which finds each element of its output apart.
template <class T>
struct CalendarLookup {
  static constexpr int weekdays = 7;

  explicit CalendarLookup(const KernelCall& call)
      : rows(std::ssize(call.inputs[0].as<T>()) / 4),
        slots(static_cast<int>(call.inputs[1].shape[0])),
        channels(call.inputs[1].shape[1]),
        count(std::ssize(call.output.as<T>())),
        in{call.inputs[0].as<T>().data(), call.inputs[1].as<T>().data(),
           call.inputs[2].as<T>().data()},
        out(call.output.as<T>().data()) {}

  /// `pair` counts the angles, of which each row has two. A time on the boundary of two slots
  /// belongs to the later, however its sine was rounded.
  [[nodiscard]] HALOGRAPH_ANYWHERE int slot_of(std::int64_t pair) const {
    constexpr double turn = 6.283185307179586;
    const int parts = pair % 2 == 0 ? slots : weekdays;
    const double turns = std::atan2(in[0][2 * pair], in[0][2 * pair + 1]) / turn + 1 + 1e-6;
    return turns > 0 ? static_cast<int>(turns * parts) % parts : 0;
  }

  [[nodiscard]] HALOGRAPH_ANYWHERE T value(std::int64_t i) const {
    if (i >= 2 * rows * channels) return slot_of(i - 2 * rows * channels);
    const auto [pair, channel] = split(i, channels);
    return (pair % 2 == 0 ? in[1] : in[2])[slot_of(pair) * channels + channel];
  }

  std::int64_t rows;
  int slots;
  std::int64_t channels;
  std::int64_t count;
  const T* in[3];
  T* out;
};

/// A call for its gradient, in which the weekdays' table follows the other.
template <class T>
struct CalendarGradient {
  explicit CalendarGradient(const KernelCall& call)
      : slots(static_cast<int>(call.inputs[1].shape[0])),
        channels(call.inputs[1].shape[1]),
        pairs(std::ssize(call.inputs[0].as<T>()) / channels),
        upstream(call.inputs[0].as<T>().data()),
        chosen(call.inputs[2].as<T>().data() + pairs * channels),
        tables(call.output.as<T>().data()) {}

  [[nodiscard]] HALOGRAPH_ANYWHERE int row_of(std::int64_t pair) const {
    return static_cast<int>(chosen[pair]) + (pair % 2 == 0 ? 0 : slots);
  }

  int slots;
  std::int64_t channels;
  std::int64_t pairs;
  const T* upstream;
  const T* chosen;
  T* tables;
};

}  // namespace halograph::kernels
