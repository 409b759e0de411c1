#pragma once

#include <cmath>

#include "elements/access.hpp"

/// Graph attention for one head of one row, on both back ends. The threads of a `Team` share its
/// channels in runs of `Width`, as in row_norms.hpp.
namespace halograph::kernels {

template <class T, int Width>
class AttentionRow {
 public:
  /// `index` counts the heads of all rows.
  HALOGRAPH_ANYWHERE AttentionRow(const Attention& of, std::int64_t index) : of_(of) {
    const auto [row, head] = split(index, of.heads);
    const auto [node, sample] = split(row, of.batch);
    node_ = node;
    sample_ = sample;
    head_ = head;
    first_channel_ = head * split(of.values.cols, of.heads).quotient;
  }

  template <class Team>
  HALOGRAPH_ANYWHERE void attend(const Csr& edges, const Team& team) const {
    team.each([&](std::int64_t run) {
      const T own_score = number(of_.target_scores, node_);
      T highest = -HUGE_VALF;
      each_edge(edges, [&](std::int64_t source) {
        const T score = bent(own_score + number(of_.source_scores, source));
        highest = score > highest ? score : highest;
      });
      T total = 0;
      Run sum{};
      each_edge(edges, [&](std::int64_t source) {
        const T term = std::exp(bent(own_score + number(of_.source_scores, source)) - highest);
        total += term;
        sum.add(term, at(of_.values, source, run));
      });
      Run out = at(of_.own, node_, run);
      if (total != 0) out.add(1 / total, sum);
      at(of_.out, node_, run) = out;
      if (run == 0) number(of_.log_sums, node_) = highest + std::log(total);
    });
  }

  /// The row as a target. An edge's score has the gradient `share * slope * (along - mean)`, where
  /// `along` is the dot product of its value with the target's gradient.
  template <class Team>
  HALOGRAPH_ANYWHERE void to_target(const AttendGradient& op, const Team& team) const {
    T mean = 0;
    T sloped = 0;
    T slopes = 0;
    team.each([&](std::int64_t run) {
      const Run upstream = at(op.upstream, node_, run);
      slopes = 0;
      each_edge(op.by_target, [&](std::int64_t source) {
        const Share edge = share_of(source, node_);
        const T along = upstream.dot(at(of_.values, source, run));
        mean += edge.share * along;
        sloped += edge.sloped * along;
        slopes += edge.sloped;
      });
      at(op.d_own, node_, run) = upstream;
    });
    mean = team.sum(mean);
    sloped = team.sum(sloped);
    team.each([&](std::int64_t run) {
      if (run > 0) return;
      number(op.means, node_) = mean;
      number(op.d_target_scores, node_) = sloped - mean * slopes;
    });
  }

  template <class Team>
  HALOGRAPH_ANYWHERE void to_source(const AttendGradient& op, const Team& team) const {
    T d_score = 0;
    team.each([&](std::int64_t run) {
      const Run value = at(of_.values, node_, run);
      Run d_value{};
      each_edge(op.by_source, [&](std::int64_t target) {
        const Share edge = share_of(node_, target);
        const Run upstream = at(op.upstream, target, run);
        d_value.add(edge.share, upstream);
        d_score += edge.sloped * (upstream.dot(value) - (run == 0 ? number(op.means, target) : 0));
      });
      at(op.d_values, node_, run) = d_value;
    });
    d_score = team.sum(d_score);
    team.each([&](std::int64_t run) {
      if (run == 0) number(op.d_source_scores, node_) = d_score;
    });
  }

 private:
  struct alignas(Width > 1 ? 16 : sizeof(T)) Run {
    std::array<T, Width> at;

    HALOGRAPH_ANYWHERE void add(T factor, Run other) {
      for (int i = 0; i < Width; ++i) at[i] += factor * other.at[i];
    }
    [[nodiscard]] HALOGRAPH_ANYWHERE T dot(Run other) const {
      T sum = 0;
      for (int i = 0; i < Width; ++i) sum += at[i] * other.at[i];
      return sum;
    }
  };
  struct Share {
    T share;
    T sloped;  ///< Times the slope of leaky_relu at its score.
  };

  template <class Visit>
  HALOGRAPH_ANYWHERE void each_edge(const Csr& edges, const Visit& visit) const {
    const std::int32_t end = edges.offsets[node_ + 1];
    for (std::int32_t entry = edges.offsets[node_]; entry < end; ++entry)
      visit(edges.columns[entry]);
  }
  [[nodiscard]] HALOGRAPH_ANYWHERE T slope(T score) const {
    return score > 0 ? T(1) : static_cast<T>(of_.slope);
  }
  [[nodiscard]] HALOGRAPH_ANYWHERE T bent(T score) const { return slope(score) * score; }
  [[nodiscard]] HALOGRAPH_ANYWHERE Share share_of(std::int64_t source, std::int64_t target) const {
    const T score = number(of_.source_scores, source) + number(of_.target_scores, target);
    const T share = std::exp(bent(score) - number(of_.log_sums, target));
    return {share, share * slope(score)};
  }
  [[nodiscard]] HALOGRAPH_ANYWHERE T& number(const View& view, std::int64_t node) const {
    return view.row<T>(node * of_.batch + sample_)[head_];
  }
  [[nodiscard]] HALOGRAPH_ANYWHERE Run& at(const View& view, std::int64_t node,
                                           std::int64_t run) const {
    return reinterpret_cast<Run*>(view.row<T>(node * of_.batch + sample_) + first_channel_)[run];
  }

  const Attention& of_;
  std::int64_t node_;
  std::int64_t sample_;
  std::int64_t head_;
  std::int64_t first_channel_;
};

/// Whether each head of each row of these starts on 16 bytes, and is whole runs of `width`.
inline bool has_runs_of(int width, const Attention& of, std::initializer_list<View> views) {
  bool whole = of.values.cols / of.heads % width == 0;
  for (const View& view : views) {
    whole = whole && reinterpret_cast<std::uintptr_t>(view.data) % 16 == 0 &&
            view.stride * view.element_bytes % 16 == 0;
  }
  return whole;
}

}  // namespace halograph::kernels
