#pragma once

#include <bit>
#include <cmath>

#include "draws.hpp"
#include "elements/access.hpp"

/// Losses, random draws and updates.
namespace halograph::kernels {

template <class T>
HALOGRAPH_ANYWHERE bool observed(const Residuals& r, std::int64_t i) {
  return r.mask.data == nullptr || r.mask.row<T>(0)[i] != 0;
}

template <class T>
struct Penalised {
  T value;
  T slope;  ///< For the prediction.
};

template <class T>
HALOGRAPH_ANYWHERE Penalised<T> penalty(const Residuals& r, std::int64_t i) {
  const T prediction = r.prediction.row<T>(0)[i];
  const T target = r.target.data == nullptr ? T(0) : r.target.row<T>(0)[i];
  const T error = prediction - target;
  const T sign = error > 0 ? T(1) : (error < 0 ? T(-1) : error);
  const auto a = static_cast<T>(r.parameter);
  switch (r.penalty) {
    case Penalty::absolute:
      return {sign * error, sign};
    case Penalty::squared:
      return {error * error, 2 * error};
    case Penalty::huber:
      if (sign * error <= a) return {error * error / 2, error};
      return {a * (sign * error - a / 2), a * sign};
    case Penalty::pinball:
      return {((sign + 1) / 2 - a) * error, (sign + 1) / 2 - a};
    case Penalty::logistic:
      return {(prediction > 0 ? prediction : 0) + std::log1p(std::exp(-std::abs(prediction))) -
                  prediction * target,
              1 / (1 + std::exp(-prediction)) - target};
    case Penalty::product:
      break;
  }
  // A class that is ruled out has a prediction of minus infinity.
  return {target == 0 ? 0 : -prediction * target, -target};
}

HALOGRAPH_ANYWHERE std::int64_t element_count(const MaskedLossGradient& op) {
  return op.residuals.prediction.size();
}

template <class T>
HALOGRAPH_ANYWHERE void compute_element(const MaskedLossGradient& op, std::int64_t i) {
  const Residuals& r = op.residuals;
  put(op.out, 0, i, observed<T>(r, i) ? *op.upstream.row<T>(0) * penalty<T>(r, i).slope : T(0));
}

HALOGRAPH_ANYWHERE std::int64_t element_count(const Random& op) { return op.out.size(); }

/// A normal number comes from Box and Muller's transform.
template <class T>
HALOGRAPH_ANYWHERE void compute_element(const Random& op, std::int64_t i) {
  constexpr T turn = 6.283185307179586;
  const auto [row, col] = split(i, op.out.cols);
  const std::uint64_t bits = RowDraws::of(op.keys, row).bits(col, op.out.cols);
  const T first = uniform(bits);
  op.out.row<T>(0)[i] =
      op.normal ? std::sqrt(-2 * std::log(1 - first)) * std::cos(turn * uniform(bits << 24U))
                : first;
}

/// What a Dropout makes of a value that is already scaled up. It masks the bits, since no branch
/// could be predicted.
template <class T>
HALOGRAPH_ANYWHERE T after_dropout(T scaled, bool keeps, T gate) {
  using Word = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  const Word passes = static_cast<Word>(keeps) & static_cast<Word>(!(gate <= 0));
  return std::bit_cast<T>(std::bit_cast<Word>(scaled) & -passes);
}

HALOGRAPH_ANYWHERE std::int64_t element_count(const SamplingDraw&) { return 1; }

template <class T>
HALOGRAPH_ANYWHERE void compute_element(const SamplingDraw& op, std::int64_t) {
  const double chance = op.decay / (op.decay + std::exp(static_cast<double>(*op.step) / op.decay));
  *op.out.row<T>(0) = uniform(mix(op.seed, *op.step)) < chance ? 1 : 0;
}

HALOGRAPH_ANYWHERE std::int64_t element_count(const Increment&) { return 1; }

template <class T>
HALOGRAPH_ANYWHERE void compute_element(const Increment& op, std::int64_t) {
  if (op.before != nullptr) *op.before = *op.counter;
  ++*op.counter;
}

/// The factors that one update shares between the elements of a parameter.
template <class T>
class UpdateStep {
 public:
  HALOGRAPH_ANYWHERE UpdateStep(const Update& op, const ParameterSlot& slot)
      : op_(op), slot_(slot) {
    const std::int64_t step = *op.step;
    const double rate = *op.learning_rate.row<T>(0) * slot.rate_factor;
    if (op.clip_norm > 0) {
      const double norm = std::sqrt(static_cast<double>(*op.squared_norm.row<T>(0)));
      if (norm > op.clip_norm) clip_ = static_cast<T>(op.clip_norm / norm);
    }
    decay_ = static_cast<T>(1 - rate * slot.weight_decay);
    rate_ = static_cast<T>(op.rule == Rule::adam ? rate / (1 - power(op.beta1, step)) : rate);
    if (op.averages.data != nullptr)
      share_ = static_cast<T>((1 - op.average_decay) / (1 - power(op.average_decay, step)));
    unbias_ = static_cast<T>(1 / (1 - power(op.beta2, step)));
  }

  /// All loads come before the first store, so that a GPU waits for them once.
  HALOGRAPH_ANYWHERE void update(std::int64_t i) const {
    const auto own = [&](const View& all) -> T& { return all.row<T>(0)[slot_.offset + i]; };
    const bool adam = op_.rule == Rule::adam;
    const bool averages = op_.averages.data != nullptr;
    const T gradient = clip_ * own(op_.gradients);
    T first = own(op_.first_moments);
    T second = adam ? own(op_.second_moments) : 0;
    const T average = averages ? own(op_.averages) : 0;
    T value = reinterpret_cast<T*>(slot_.values)[i];
    if (adam) {
      first += static_cast<T>(1 - op_.beta1) * (gradient - first);
      second += static_cast<T>(1 - op_.beta2) * (gradient * gradient - second);
      value = decay_ * value -
              rate_ * first / (std::sqrt(unbias_ * second) + static_cast<T>(op_.epsilon));
      own(op_.second_moments) = second;
    } else {
      first = static_cast<T>(op_.beta1) * first + gradient;
      value = decay_ * value - rate_ * first;
    }
    own(op_.first_moments) = first;
    reinterpret_cast<T*>(slot_.values)[i] = value;
    if (averages) own(op_.averages) = average + share_ * (value - average);
  }

 private:
  /// By squaring. Each thread of a GPU needs these, and `std::pow` would take most of its time.
  HALOGRAPH_ANYWHERE static double power(double base, std::int64_t exponent) {
    double product = 1;
    for (; exponent > 0; exponent /= 2, base *= base) product *= exponent % 2 == 1 ? base : 1;
    return product;
  }

  const Update& op_;
  ParameterSlot slot_;
  T clip_ = 1;
  T decay_ = 1;
  T rate_ = 0;
  T unbias_ = 1;
  T share_ = 0;
};

}  // namespace halograph::kernels
