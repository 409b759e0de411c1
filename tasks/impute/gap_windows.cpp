#include "impute/gap_windows.hpp"

#include <algorithm>

#include <halograph/core/ops.hpp>
#include <halograph/graph/host_threads.hpp>
#include <halograph/kernels/random.hpp>
#include <halograph/train/plans.hpp>

namespace halograph {
namespace {

using kernels::mix;
using kernels::uniform;

/// The nearest readings are looked for up to this many windows away.
constexpr std::int64_t reach = 4;

/// Near 0 it is x, and far from it a square root.
float squash(float x) { return x / std::sqrt(std::sqrt(1 + x * x)); }

float nearness(std::int32_t distance) {
  return distance == 0 ? -2 : 3 / std::sqrt(static_cast<float>(distance)) - 2;
}

/// How far a random walk with this change in a step strays from the line, up to a track's scale.
float spread(const Bridge& bridge, float change) {
  const auto inverse = [](std::int32_t steps) {
    return steps > 0 ? 1 / static_cast<float>(steps) : 0;
  };
  const float tightness = inverse(bridge.since) + inverse(bridge.until);
  return tightness > 0 ? std::min(change * std::sqrt(2 / tightness), 2.0F) : 2;
}

bool any_in(const Tracks& tracks, Range steps, bool gap) {
  for (std::int64_t track = 0; track < tracks.count(); ++track) {
    if (std::ranges::any_of(tracks[track].subspan(steps.begin, steps.size()),
                            [gap](float value) { return std::isnan(value) == gap; }))
      return true;
  }
  return false;
}

}  // namespace

/// What one window may read. In training it loses single readings and runs of them, or else has the
/// gaps of another window laid over it, so that a model learns the kinds of gap that its data has.
class GapWindows::Hider {
 public:
  /// It hides nothing.
  explicit Hider(Range within) : within(within) {}
  Hider(Range within, std::uint64_t key, std::int64_t to_other) : within(within), key_(key) {
    if (draw(0) < 0.5F) to_other_ = to_other;
    points_ = (to_other_ != 0 ? 0.15F : 0.4F) * draw(1);
    runs_ = 0.25F * draw(2);
    by_node_ = draw(3) < 0.5F;
  }

  /// A function from a step to the reading that is left there.
  [[nodiscard]] auto reader(std::span<const float> readings, const Window& window,
                            std::int64_t track, std::int64_t features) const {
    const std::uint64_t key = mix(mix(key_, 4), by_node_ ? track / features : track);
    const std::uint64_t of_run = mix(key, -1);
    Range run;
    if (uniform(of_run) < runs_) {
      const std::int64_t length =
          2 + static_cast<std::int64_t>(mix(of_run, 0) % (2 * window.steps));
      run.end = window.first + 1 +
                static_cast<std::int64_t>(mix(of_run, 1) % (window.steps + length - 1));
      run.begin = run.end - length;
      if (uniform(of_run) < runs_ / 16) run = within;
    }
    return [*this, readings, key, run](std::int64_t step) {
      const std::int64_t other = step + to_other_;
      const bool hidden =
          (step >= run.begin && step < run.end) || uniform(mix(key, step)) < points_ ||
          (other >= within.begin && other < within.end && std::isnan(readings[other]));
      return hidden ? NAN : readings[step];
    };
  }

  Range within;

 private:
  [[nodiscard]] float draw(int which) const { return uniform(mix(key_, which)); }

  std::uint64_t key_ = 0;
  std::int64_t to_other_ = 0;
  float points_ = 0;
  float runs_ = 0;
  bool by_node_ = false;  ///< Whether all features of a node are lost together.
};

/// This rank's part of a batch, on the host. Arrays have the rows of one step after another.
struct GapWindows::Staged {
  WindowGraphs::Layout layout;
  std::vector<std::int64_t> starts{0};  ///< Each step's first row.
  std::vector<float> x{};
  std::vector<float> targets{};
  std::vector<float> weights{};
  std::vector<float> lines{};  ///< The interpolated values.
  std::vector<float> spreads{};

  [[nodiscard]] std::int64_t row_stride() const {
    return layout.side_by_side ? std::ssize(layout.samples) : 1;
  }
  [[nodiscard]] const Window& window(std::size_t sample) const {
    return layout.plan.windows[layout.samples[sample].position];
  }
  /// Calls `visit(node, its row in a step)` for this shard's nodes.
  template <class Visit>
  void each_node(std::size_t sample, const Visit& visit) const {
    std::int64_t row = layout.samples[sample].first_row;
    for (const NodeId node : *layout.nodes[sample]) {
      visit(number(node), row);
      row += row_stride();
    }
  }
};

GapWindows::GapWindows(Context& ctx, const Imputer& model, const Dataset& dataset, int batch_size,
                       std::optional<PartitionBy> by)
    : ctx_(ctx),
      model_(model),
      dataset_(dataset),
      features_(std::ssize(dataset.features)),
      batch_size_(batch_size),
      graphs_(ctx, dataset, {.window = model.settings.window, .horizon = 1, .by = by}) {
  graphs_.keep_snapshots();
  typical_.reserve(features_);
  for (std::int64_t k = 0; k < features_; ++k) typical_.push_back(typical_scale(model.units, k));
}

std::vector<Window> GapWindows::windows_of(const Dataset& dataset,
                                           const std::vector<Tracks>& tracks, Part part,
                                           int steps) {
  std::vector<Window> windows;
  for (std::int32_t i = 0; i < std::ssize(tracks); ++i) {
    const Range own = steps_in(dataset, i, part);
    const auto length = static_cast<std::int32_t>(std::min<std::int64_t>(steps, own.size()));
    for (auto first = static_cast<std::int32_t>(own.begin); length > 0 && first + length <= own.end;
         ++first) {
      if (any_in(tracks[i], {first, first + length}, false)) windows.push_back({i, first, length});
    }
  }
  return windows;
}

void GapWindows::stage_track(const Tracks& tracks, const Window& window, const Hider& hider,
                             std::int64_t track, std::int64_t row, Staged& staged) const {
  thread_local std::vector<Bridge> bridges;
  const std::int64_t feature = track % features_;
  const auto read = hider.reader(tracks[track], window, track, features_);
  const std::int64_t margin = reach * model_.settings.window;
  find_bridges({window.first, window.origin()},
               {std::max(hider.within.begin, window.first - margin),
                std::min(hider.within.end, window.origin() + margin)},
               read, bridges);
  const auto change = static_cast<float>(model_.units.change[feature]);
  const auto importance = static_cast<float>(tracks.scale[track] / typical_[feature]);
  for (std::int64_t step = 0; step < window.steps; ++step) {
    const Bridge& bridge = bridges[step];
    const float line = bridge.interpolated();
    const float reading = read(window.first + step);
    const bool given = !std::isnan(reading);
    const float value = given ? reading : line;
    const auto from_value = [&](float other) { return squash((other - value) / change); };
    const std::array<float, 7> channels = {given ? 1.0F : -1.0F,
                                           2 * squash(value / 2),
                                           bridge.since > 0 ? from_value(bridge.before) : 0,
                                           bridge.until > 0 ? from_value(bridge.after) : 0,
                                           nearness(bridge.since),
                                           nearness(bridge.until),
                                           from_value(line)};
    const std::int64_t at = staged.starts[step] + row;
    std::ranges::copy(channels, &staged.x[at * inputs(features_) + feature * channels.size()]);
    if (given) continue;
    const std::int64_t cell = at * features_ + feature;
    staged.lines[cell] = line;
    staged.spreads[cell] = spread(bridge, change);
    const float truth = tracks[track][window.first + step];
    if (std::isnan(truth)) continue;
    staged.targets[cell] = importance * (truth - line);
    staged.weights[cell] = importance * staged.spreads[cell];
  }
}

GapWindows::Staged GapWindows::stage(const std::vector<Tracks>& tracks, const BatchPlan& plan,
                                     const HiderOf& hider_of) const {
  Staged staged{graphs_.side_by_side() ? graphs_.lay_side_by_side(plan) : graphs_.lay_out(plan)};
  const WindowGraphs::Layout& layout = staged.layout;
  for (std::int64_t step = 0; step < plan.steps; ++step) {
    staged.starts.push_back(staged.starts.back() +
                            (layout.side_by_side
                                 ? layout.parts[0]->placement().rows() * staged.row_stride()
                                 : layout.rows[step]));
  }
  const std::int64_t channels = inputs(features_);
  staged.x.resize(staged.starts.back() * channels);
  for (auto* each : {&staged.targets, &staged.weights, &staged.lines, &staged.spreads})
    each->resize(staged.starts.back() * features_);
  const Cadence& cadence = dataset_.cadence;
  // The time of day, or for longer steps the weekday.
  const bool daily = cadence.spacing != Spacing::fixed || cadence.step >= microseconds_a_day;
  for_each_task(std::ssize(layout.samples), std::ssize(staged.x), [&](std::int64_t sample) {
    const Window& window = staged.window(sample);
    const Hider hider = hider_of(window, layout.samples[sample].position);
    std::vector<std::array<float, 4>> calendar(window.steps);
    for (std::int32_t step = 0; step < window.steps; ++step) {
      calendar[step] = cadence.calendar(
          cadence.advance(dataset_.sequences[window.sequence].start, window.first + step));
    }
    staged.each_node(sample, [&](std::int64_t node, std::int64_t row) {
      for (std::int64_t k = 0; k < features_; ++k)
        stage_track(tracks[window.sequence], window, hider, node * features_ + k, row, staged);
      for (std::int32_t step = 0; step < window.steps; ++step) {
        std::copy_n(&calendar[step][daily ? 2 : 0], 2,
                    &staged.x[(staged.starts[step] + row + 1) * channels - 2]);
      }
    });
  });
  return staged;
}

Batch GapWindows::finish(const Staged& staged) const {
  const WindowGraphs::Layout& layout = staged.layout;
  const auto upload = [&](const std::vector<float>& values, std::int64_t channels) {
    if (layout.side_by_side) {
      const Shape shape = {layout.plan.steps, layout.parts[0]->placement().rows(),
                           staged.row_stride(), channels};
      return std::vector{Tensor::from_rows(ctx_, shape, values)};
    }
    const Tensor all = Tensor::from(ctx_, {staged.starts.back(), 1, channels}, values);
    std::vector<Tensor> steps;
    steps.reserve(layout.plan.steps);
    for (std::int64_t step = 0; step < layout.plan.steps; ++step) {
      steps.push_back(slice(all, staged.starts[step], layout.rows[step])
                          .with_sharding(Sharding::union_features()));
    }
    return steps;
  };
  std::vector<Tensor> x = upload(staged.x, inputs(features_));
  Batch batch{.inputs = layout.side_by_side ? Steps(layout.parts[0]->graph(0), x[0])
                                            : Steps(graphs_.join(layout), std::move(x)),
              .plan = layout.plan,
              .samples = layout.samples,
              .row_stride = staged.row_stride(),
              .weights = upload(staged.weights, features_)};
  const std::vector<Tensor> targets = upload(staged.targets, features_);
  for (std::size_t i = 0; i < targets.size(); ++i)
    batch.targets.push_back({targets[i], batch.weights[i]});
  return batch;
}

Batches GapWindows::with_hidden(const std::vector<Tracks>& tracks,
                                const std::vector<Window>& windows, Part part, std::uint64_t draw,
                                std::int64_t most) const {
  std::vector<Window> chosen = windows;
  shuffle_windows(chosen, draw, 0);
  // A shorter last batch would need a step of its own to be captured.
  const std::int64_t full = std::min(std::ssize(chosen) / batch_size_, most);
  if (full > 0) chosen.resize(full * batch_size_);
  const HiderOf hider_of = [this, &windows, part, draw](const Window& window,
                                                        std::int64_t position) {
    const std::uint64_t key = mix(mix(mix(draw, window.sequence), window.first), position);
    const std::span others(
        std::ranges::lower_bound(windows, window.sequence, {}, &Window::sequence),
        std::ranges::upper_bound(windows, window.sequence, {}, &Window::sequence));
    const Window& other = others[mix(key, 5) % others.size()];
    return Hider(steps_in(dataset_, window.sequence, part), key, other.first - window.first);
  };
  const auto stage_one = [this, &tracks, hider_of](const BatchPlan& plan) -> Batches::Finish {
    return [this, staged = stage(tracks, plan, hider_of)] { return finish(staged); };
  };
  return {plan_runs(chosen, batch_size_, 0), stage_one, true};
}

void GapWindows::fill(const std::vector<Tracks>& tracks, const std::vector<Range>& steps,
                      const Predictor& predict,
                      const std::function<void(const Filled&)>& take) const {
  std::vector<Window> windows;
  std::vector<Range> middles;
  for (std::int32_t i = 0; i < std::ssize(tracks); ++i) {
    const std::int64_t all = tracks[i].steps;
    const std::int64_t length = std::min<std::int64_t>(model_.settings.window, all);
    const std::int64_t stride = length == all ? all : std::max<std::int64_t>(length / 4, 1);
    for (std::int64_t first = steps[i].begin; first < steps[i].end; first += stride) {
      const Range middle{first, std::min(first + stride, steps[i].end)};
      if (!any_in(tracks[i], middle, true)) continue;
      const std::int64_t start =
          std::clamp<std::int64_t>(first - (length - stride) / 2, 0, all - length);
      windows.push_back({i, static_cast<std::int32_t>(start), static_cast<std::int32_t>(length)});
      middles.push_back(middle);
    }
  }
  const HiderOf hider_of = [&](const Window& window, std::int64_t /*position*/) {
    return Hider({0, tracks[window.sequence].steps});
  };
  auto middle = middles.begin();
  for (const BatchPlan& plan : plan_runs(windows, batch_size_, 0)) {
    const Staged staged = stage(tracks, plan, hider_of);
    std::vector<float> outputs;
    for (const Tensor& output : predict(finish(staged)))
      std::ranges::copy(output.rows_to_vector(), std::back_inserter(outputs));
    std::vector<Filled> own;
    for (std::size_t sample = 0; sample < staged.layout.samples.size(); ++sample) {
      const Window& window = staged.window(sample);
      const Range wanted = middle[staged.layout.samples[sample].position];
      const Tracks& given = tracks[window.sequence];
      staged.each_node(sample, [&](std::int64_t node, std::int64_t row) {
        for (std::int64_t k = 0; k < features_; ++k) {
          for (std::int64_t step = wanted.begin; step < wanted.end; ++step) {
            const std::int64_t cell = (node * features_ + k) * given.steps + step;
            if (!std::isnan(given.values[cell])) continue;
            const std::int64_t at = (staged.starts[step - window.first] + row) * features_ + k;
            const float line = staged.lines[at];
            own.push_back({window.sequence, cell, line + staged.spreads[at] * outputs[at], line});
          }
        }
      });
    }
    for (const std::vector<Filled>& theirs : ctx_.all_gather(own))
      std::ranges::for_each(theirs, std::cref(take));
    middle += std::ssize(plan.windows);
  }
}

}  // namespace halograph
