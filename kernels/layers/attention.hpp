#pragma once

#include <cmath>

#include <halograph/kernels/user_kernel.hpp>

#include "anywhere.hpp"

/// Softmax attention one row at a time, for the CPU and for a GPU without tensor cores. No score is
/// stored: the gradient finds each again from its query's `log_sums`.
namespace halograph::kernels {

/// Results and the queries' gradients are found for each query, and the others' for each key. So
/// nothing has two writers, and every sum has a fixed order.
enum class AttentionPass { values, query_gradients, key_gradients };

/// A call of `attention_kernel`. A *lane* is one index of the outer and inner axes, and one head.
template <class T>
struct SoftmaxAttention {
  SoftmaxAttention(const KernelCall& call, bool gradient)
      : outer(call.inputs[0].shape[0]),
        length(call.inputs[0].shape[1]),
        others(call.inputs[1].shape[1]),
        inner(call.inputs[0].shape[2]),
        width(call.inputs[0].shape[3]),
        heads(static_cast<std::int64_t>(call.numbers[0])),
        depth(width / heads),
        causal(call.numbers[1] != 0),
        scale(1 / std::sqrt(static_cast<T>(depth))),
        queries(call.inputs[0].as<T>().data()),
        keys(call.inputs[1].as<T>().data()),
        present(call.inputs[2].bytes > 0 ? call.inputs[2].as<T>().data() : nullptr),
        out((gradient ? call.inputs[3] : call.output).as<T>().data()),
        log_sums(out + outer * length * inner * width) {
    if (!gradient) return;
    upstream = call.inputs[4].as<T>().data();
    d_queries = call.output.as<T>().data();
    d_keys = d_queries + outer * length * inner * width;
    shifts = d_keys + outer * others * inner * 2 * width;
  }

  /// Where a lane lies in the arrays.
  struct Lane {
    std::int64_t query;  ///< The first one's row. The next is `inner` rows on.
    std::int64_t key;
    std::int64_t head;
  };

  [[nodiscard]] HALOGRAPH_ANYWHERE std::int64_t lanes() const { return outer * inner * heads; }
  [[nodiscard]] HALOGRAPH_ANYWHERE Lane lane(std::int64_t index) const {
    const auto [rest, head] = split(index, heads);
    const auto [first, second] = split(rest, inner);
    return {first * length * inner + second, first * others * inner + second, head};
  }
  /// The index in `log_sums` and `shifts`. Times `depth`, it is that in the queries' arrays.
  [[nodiscard]] HALOGRAPH_ANYWHERE std::int64_t query_at(const Lane& lane, std::int64_t i) const {
    return (lane.query + i * inner) * heads + lane.head;
  }
  /// The key's first element. Its value's is `width` further.
  [[nodiscard]] HALOGRAPH_ANYWHERE std::int64_t key_at(const Lane& lane, std::int64_t j) const {
    return (lane.key + j * inner) * 2 * width + lane.head * depth;
  }
  [[nodiscard]] HALOGRAPH_ANYWHERE bool takes_part(const Lane& lane, std::int64_t j) const {
    return j < others && (present == nullptr || present[lane.key + j * inner] != 0);
  }
  /// How many queries or keys of a lane the pass gives a result for.
  [[nodiscard]] HALOGRAPH_ANYWHERE std::int64_t own(AttentionPass pass) const {
    return pass == AttentionPass::key_gradients ? others : length;
  }

  std::int64_t outer, length, others, inner, width, heads, depth;
  bool causal;
  T scale;
  const T* queries;
  const T* keys;
  const T* present;
  T* out;
  T* log_sums;  ///< Infinite for a query that has no key, whose result is 0.
  const T* upstream = nullptr;
  T* d_queries = nullptr;
  T* d_keys = nullptr;
  T* shifts = nullptr;  ///< A result times its gradient, which a softmax takes from each score's.
};

template <class T>
HALOGRAPH_ANYWHERE T dot(const T* a, const T* b, std::int64_t count) {
  T sum = 0;
#ifndef __CUDACC__
#pragma omp simd reduction(+ : sum)
#endif
  for (std::int64_t i = 0; i < count; ++i) sum += a[i] * b[i];
  return sum;
}

template <class T>
HALOGRAPH_ANYWHERE void add_multiple(T* __restrict__ sum, T factor, const T* __restrict__ term,
                                     std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) sum[i] += factor * term[i];
}

/// The sums so far are scaled down whenever a higher score turns up.
template <class T>
HALOGRAPH_ANYWHERE void attend_from(const SoftmaxAttention<T>& op,
                                    const typename SoftmaxAttention<T>::Lane& lane,
                                    std::int64_t i) {
  const std::int64_t at = op.query_at(lane, i);
  T* out = op.out + at * op.depth;
  for (std::int64_t d = 0; d < op.depth; ++d) out[d] = 0;
  T highest = -HUGE_VALF;
  T sum = 0;
  for (std::int64_t j = 0; j < (op.causal ? i + 1 : op.others); ++j) {
    if (!op.takes_part(lane, j)) continue;
    const T* key = op.keys + op.key_at(lane, j);
    const T score = op.scale * dot(op.queries + at * op.depth, key, op.depth);
    if (score > highest) {
      const T shrink = std::exp(highest - score);
      for (std::int64_t d = 0; d < op.depth; ++d) out[d] *= shrink;
      sum *= shrink;
      highest = score;
    }
    const T weight = std::exp(score - highest);
    sum += weight;
    add_multiple(out, weight, key + op.width, op.depth);
  }
  for (std::int64_t d = 0; sum != 0 && d < op.depth; ++d) out[d] /= sum;
  op.log_sums[at] = sum == 0 ? HUGE_VALF : highest + std::log(sum);
}

template <class T>
struct AttentionPair {
  T weight;
  T slope;  ///< The gradient of the product of the query and the key.
};

template <class T>
HALOGRAPH_ANYWHERE AttentionPair<T> pair_of(const SoftmaxAttention<T>& op, std::int64_t at,
                                            const T* key) {
  const T score = op.scale * dot(op.queries + at * op.depth, key, op.depth);
  const T weight = std::exp(score - op.log_sums[at]);
  const T d_weight = dot(op.upstream + at * op.depth, key + op.width, op.depth);
  return {weight, op.scale * weight * (d_weight - op.shifts[at])};
}

/// `index` counts the rows of one lane after another.
template <class T>
HALOGRAPH_ANYWHERE void attention_row(const SoftmaxAttention<T>& op, AttentionPass pass,
                                      std::int64_t index) {
  const auto [which, row] = split(index, op.own(pass));
  const auto lane = op.lane(which);
  const std::int64_t depth = op.depth;
  if (pass == AttentionPass::values) return attend_from(op, lane, row);
  if (pass == AttentionPass::query_gradients) {
    const std::int64_t at = op.query_at(lane, row);
    op.shifts[at] = dot<T>(op.out + at * depth, op.upstream + at * depth, depth);
    T* d_query = op.d_queries + at * depth;
    for (std::int64_t d = 0; d < depth; ++d) d_query[d] = 0;
    for (std::int64_t j = 0; j < (op.causal ? row + 1 : op.others); ++j) {
      const T* key = op.keys + op.key_at(lane, j);
      if (op.takes_part(lane, j)) add_multiple(d_query, pair_of(op, at, key).slope, key, depth);
    }
    return;
  }
  T* d_key = op.d_keys + op.key_at(lane, row);
  for (std::int64_t d = 0; d < depth; ++d) d_key[d] = d_key[op.width + d] = 0;
  if (!op.takes_part(lane, row)) return;
  for (std::int64_t i = op.causal ? row : 0; i < op.length; ++i) {
    const std::int64_t at = op.query_at(lane, i);
    const auto [weight, slope] = pair_of(op, at, op.keys + op.key_at(lane, row));
    add_multiple(d_key, slope, op.queries + at * depth, depth);
    add_multiple(d_key + op.width, weight, op.upstream + at * depth, depth);
  }
}

}  // namespace halograph::kernels
