#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "layout.hpp"

// These rules hold on one device too, so that a mistake shows before the program runs on many.
namespace halograph {
namespace {

constexpr std::array groups = {&Sharding::shard_axes, &Sharding::replica_axes};

std::uint32_t lowest_bits(int count) { return (1U << count) - 1; }

bool is_guess(const Tensor& x, std::size_t group) {
  return (x.sharding().guessed >> group & 1U) != 0;
}

/// `count` axes that are followed by `after` others become `replacements` axes.
Sharding replaced(Sharding sharding, int after, int count, int replacements) {
  for (const auto group : groups) {
    const std::uint32_t bits = sharding.*group;
    const bool split = (bits >> after & lowest_bits(count)) != 0;
    sharding.*group = (bits & lowest_bits(after)) |
                      (split ? lowest_bits(replacements) << after : 0) |
                      bits >> (after + count) << (after + replacements);
  }
  return sharding;
}

}  // namespace

void require_whole_axis(std::string_view op, const Tensor& x, int axis) {
  if (!is_split_along(x, axis)) return;
  require_known_split(op, x, bit_of(axis, x.ndim()));
  throw Error(fmt::format(
      "{}: axis {} of shape {} holds nodes or samples, which are split over the ranks and lie in "
      "their own order. Reduce it with sum, mean, max or a pooling, or see Placement::gather",
      op, axis, to_string(x.shape())));
}

Sharding with_axes_replaced(const Tensor& x, int first, int count, int replacements) {
  return replaced(x.sharding(), x.ndim() - first - count, count, replacements);
}

void require_known_split(std::string_view op, const Tensor& x, std::uint32_t bits) {
  for (std::size_t k = 0; k < groups.size(); ++k) {
    if (!is_guess(x, k) || (x.sharding().*groups.at(k) & bits) == 0) continue;
    throw Error(
        fmt::format("{}: shape {} was made without a sharding, so it is not known whether it is "
                    "whole or holds this rank's nodes and samples. Give Sharding::whole() or "
                    "Sharding::features(), or use zeros_like or broadcast_like",
                    op, to_string(x.shape())));
  }
}

void require_rows_kept(std::string_view op, const Tensor& x, const Shape& shape) {
  const std::uint32_t bits = x.sharding().shard_axes;
  const int after = std::countr_zero(bits);
  if (!std::has_single_bit(bits) || is_guess(x, 0) ||
      after >= std::min<int>(x.ndim(), shape.size()))
    return;
  if (x.dim(-1 - after) != 1 || shape.end()[-1 - after] == 1) return;
  throw Error(
      fmt::format("{}: shape {} holds other nodes than shape {}, and cannot be repeated to them. "
                  "unpool gives each node its graph's pooled features",
                  op, to_string(x.shape()), to_string(shape)));
}

Tensor with_whole_channels(const Tensor& x) {
  Sharding sharding = x.sharding();
  for (const auto group : groups) {
    if (sharding.*group > 1) sharding.*group &= ~1U;
  }
  return x.with_sharding(sharding);
}

Sharding split_among(std::string_view op, const Tensor& x, std::uint32_t bits) {
  require_known_split(op, x, bits);
  Sharding among;
  for (const auto group : groups) {
    const std::uint32_t split = x.sharding().*group;
    among.*group = split & bits;
    if (among.*group == 0 || among.*group == split) continue;
    throw Error(fmt::format(
        "{}: after a reshape, or in a batch of different graphs, the nodes or samples of shape {} "
        "may lie on several axes, of which only some were given. Use flatten, unflatten or "
        "unsqueeze on the other axes, say which with with_sharding, or use a pooling",
        op, to_string(x.shape())));
  }
  return among;
}

Sharding sharding_of_any(const std::vector<Tensor>& inputs) {
  Sharding any;
  for (std::size_t k = 0; k < groups.size(); ++k) {
    std::uint32_t known = 0;
    std::uint32_t guessed = 0;
    for (const Tensor& input : inputs)
      (is_guess(input, k) ? guessed : known) |= input.sharding().*groups.at(k);
    any.*groups.at(k) = known != 0 ? known : guessed;
    if (known == 0 && guessed != 0) any.guessed |= 1U << k;
  }
  return any;
}

Sharding joint_sharding(std::string_view op, const std::vector<Tensor>& inputs) {
  Sharding joint = sharding_of_any(inputs);
  for (std::size_t k = 0; k < groups.size(); ++k) {
    const auto group = groups.at(k);
    std::uint32_t known = 0;
    for (const Tensor& input : inputs) {
      const std::uint32_t own = is_guess(input, k) ? 0 : input.sharding().*group;
      if (own != 0 && known != 0 && (own & known) == 0) {
        throw Error(
            fmt::format("{}: its operands hold nodes or samples on different axes, so each rank "
                        "would pair only its own. After a reshape, with_sharding says which they "
                        "are. DenseGraph links all nodes to all",
                        op));
      }
      known |= own;
    }
    std::uint32_t& split = joint.*group;
    // A whole operand that differs along an axis shows that this is not split.
    for (const Tensor& input : inputs) {
      for (int axis = 0; split != 0 && input.sharding().*group == 0 && axis < input.ndim();
           ++axis) {
        const std::uint32_t bit = bit_of(axis, input.ndim());
        if ((split & bit) == 0 || input.shape()[axis] == 1 || is_split_along(input, axis) ||
            input.strides()[axis] == 0)
          continue;
        if (known == 0 || (bit == 1 && split > 1)) split &= ~bit;
        if ((split & bit) == 0) continue;
        throw Error(fmt::format(
            "{}: axis {} of shape {} is whole, but meets nodes or samples that are split over the "
            "ranks. Placement::scatter makes features from your values, and zeros_like from none",
            op, axis, to_string(input.shape())));
      }
    }
    if (split == 0) joint.guessed &= ~(1U << k);
  }
  return joint;
}

}  // namespace halograph
