#pragma once

#include <cmath>

#include <halograph/kernels/user_kernel.hpp>

#include "anywhere.hpp"

namespace halograph::kernels {

/// A call of `calendar_kernel`, which finds each element of its output apart.
template <class T>
struct CalendarLookup {
  static constexpr int weekdays = 7;

  CalendarLookup(const KernelCall& call, bool backward)
      : gradient(backward),
        rows(std::ssize(call.inputs[0].as<T>()) / (gradient ? 2 * call.inputs[1].shape[1] : 4)),
        slots(static_cast<int>(call.inputs[1].shape[0])),
        channels(call.inputs[1].shape[1]),
        count(std::ssize(call.output.as<T>())),
        in{call.inputs[0].as<T>().data(), call.inputs[1].as<T>().data(),
           call.inputs[2].as<T>().data()},
        out(call.output.as<T>().data()) {}

  HALOGRAPH_ANYWHERE void compute(std::int64_t i) const { out[i] = gradient ? sum(i) : value(i); }

  bool gradient;
  std::int64_t rows;
  int slots;
  std::int64_t channels;
  std::int64_t count;
  const T* in[3];
  T* out;

 private:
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

  [[nodiscard]] HALOGRAPH_ANYWHERE T sum(std::int64_t i) const {
    const auto [row, channel] = split(i, channels);
    const auto slot = static_cast<T>(row < slots ? row : row - slots);
    const T* chosen = in[2] + 2 * rows * channels;
    T total = 0;
    for (std::int64_t pair = row < slots ? 0 : 1; pair < 2 * rows; pair += 2) {
      const T term = in[0][pair * channels + channel];
      total += chosen[pair] == slot ? term : 0;
    }
    return total;
  }
};

}  // namespace halograph::kernels
