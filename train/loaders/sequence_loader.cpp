#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

#include <halograph/train/sequence_loader.hpp>

#include <halograph/parallel/rows.hpp>
#include <halograph/train/plans.hpp>

#include "loaders/staged.hpp"

namespace halograph {
namespace {

using Options = SequenceLoader::Options;

/// How many sequences that are to be kept are read at a time.
constexpr std::int64_t sequences_at_once = 1024;

/// Each step's inputs, or its targets with their mask.
std::vector<Target> gather_steps(const LoadedSequence::Loader& loader, const Staged& staged,
                                 bool targets) {
  const std::int64_t channels = targets ? loader.options.outputs : loader.options.inputs;
  std::vector<Piece> pieces;
  std::vector<std::pair<const LoadedSequence*, std::int32_t>> owners;
  // Steps without any value take no room, and share one tensor of zeros.
  std::vector<std::int64_t> sizes(staged.layout.plan.steps);
  std::vector<bool> blank(sizes.size(), true);
  std::int64_t most_blank = 0;
  for (std::int64_t step = 0; step < std::ssize(sizes); ++step) {
    const std::size_t before = pieces.size();
    staged.each_at(step, [&](std::size_t sample, std::int32_t at) {
      const LoadedSequence& sequence = *staged.sequences[sample];
      const Piece& piece =
          pieces.emplace_back(targets ? sequence.targets(at) : sequence.inputs(at));
      owners.emplace_back(&sequence, at);
      sizes[step] += piece.size;
      blank[step] = blank[step] && piece.missing;
    });
    if (!blank[step]) continue;
    pieces.resize(before);
    owners.resize(before);
    most_blank = std::max(most_blank, sizes[step]);
  }
  const auto write = [&](std::int64_t index, float* out) {
    const auto [sequence, at] = owners[index];
    targets ? sequence->write_targets(at, out) : sequence->write_inputs(at, out);
  };
  const auto [values, mask] = concat_pieces(loader.ctx, loader.store.get(), pieces, write, targets);
  const Tensor zeros = Tensor::zeros(loader.ctx, {most_blank});

  std::vector<Target> steps;
  steps.reserve(sizes.size());
  for (std::int64_t step = 0, first = 0; step < std::ssize(sizes); ++step) {
    const auto part = [&](const Tensor& all) {
      return slice(blank[step] ? zeros : all, blank[step] ? 0 : first, sizes[step])
          .reshape({sizes[step] / channels, 1, channels})
          .with_sharding(Sharding::union_features());
    };
    steps.push_back({part(values), targets ? part(mask) : Tensor()});
    first += blank[step] ? 0 : sizes[step];
  }
  return steps;
}

Batch finish(const LoadedSequence::Loader& loader, const Staged& staged) {
  std::vector<Tensor> x;
  x.reserve(staged.layout.plan.steps);
  for (Target& step : gather_steps(loader, staged, false)) x.push_back(std::move(step.values));
  std::vector<DeviceGraph> graphs =
      join_graphs(loader.ctx, staged.layout, loader.options.edge_inputs);
  if (staged.carried)
    graphs[0] = graphs[0].continuing({loader.ctx, *staged.carried, staged.rows_before + 1});
  return {{std::move(graphs), std::move(x)},
          gather_steps(loader, staged, true),
          staged.layout.plan,
          staged.layout.samples};
}

/// Adds a batch's predictions to `outputs`, on every rank. Collective.
void collect(const LoadedSequence::Loader& loader, const Staged& staged, const Batch& batch,
             const Predictions& predictions, SequenceLoader::Outputs& outputs) {
  /// It is followed by `rows` of the user's row numbers, and as many rows of values.
  struct Part {
    std::int64_t sequence, step, given_rows, rows, channels;
  };
  std::vector<Part> parts;
  std::vector<std::int64_t> rows;
  std::vector<float> values;
  const TargetsOf level = loader.options.targets;
  for (std::int64_t step = 0; step < batch.inputs.size(); ++step) {
    const Tensor& prediction = predictions[step];
    const char* what = level == TargetsOf::nodes   ? "nodes"
                       : level == TargetsOf::edges ? "edges"
                                                   : "graphs";
    require_rows("predict", loader.ctx, prediction, batch.targets[step].values.dim(0), what);
    if (prediction.ndim() != 3) {
      throw Error(fmt::format("predict: needs [{}, batch, channels], but got {}", what,
                              to_string(prediction.shape())));
    }
    const std::int64_t channels = prediction.dim(1) * prediction.dim(2);
    const std::vector<float> own = prediction.rows_to_vector();
    auto first = own.begin();
    staged.each_at(step, [&](std::size_t sample, std::int32_t at) {
      const LoadedSequence& sequence = *staged.sequences[sample];
      const auto start = std::exchange(first, first + sequence.own_targets(at) * channels);
      if (level == TargetsOf::sequences && at + 1 < sequence.steps()) return;
      Part& part = parts.emplace_back(
          Part{batch.plan.windows[batch.samples[sample].position].sequence,
               level == TargetsOf::sequences ? 0 : at, sequence.given_targets(at), 0, channels});
      sequence.each_target(at, [&](std::int64_t given, std::int64_t row) {
        ++part.rows;
        rows.push_back(given);
        values.insert(values.end(), start + row * channels, start + (row + 1) * channels);
      });
    });
  }
  const auto all_parts = loader.ctx.all_gather(parts);
  const auto all_rows = loader.ctx.all_gather(rows);
  const auto all_values = loader.ctx.all_gather(values);
  for (std::size_t rank = 0; rank < all_parts.size(); ++rank) {
    auto row = all_rows[rank].begin();
    auto value = all_values[rank].begin();
    for (const Part& part : all_parts[rank]) {
      std::vector<std::vector<float>>& steps = outputs[part.sequence];
      steps.resize(std::max(std::ssize(steps), part.step + 1));
      std::vector<float>& frame = steps[part.step];
      frame.resize(std::max(std::ssize(frame), part.given_rows * part.channels));
      for (std::int64_t i = 0; i < part.rows; ++i, value += part.channels)
        std::copy_n(value, part.channels, frame.begin() + *row++ * part.channels);
    }
  }
}

void check(const SequenceSource& source, const Options& options) {
  if (options.inputs < 1 || options.outputs < 1)
    throw Error("SequenceLoader: give inputs and outputs, the channels of x and of y");
  if (options.edge_inputs < 0 || options.forget_after < 0)
    throw Error("SequenceLoader: edge_inputs and forget_after must not be negative");
  if (source.count < 0 || source.count > std::numeric_limits<std::int32_t>::max()) {
    throw Error(fmt::format("SequenceLoader: the source has {} sequences, but may have 0 to {}",
                            source.count, std::numeric_limits<std::int32_t>::max()));
  }
  if (!source.frames || (!source.steps && !source.keep))
    throw Error("SequenceLoader: the source needs a function for frames, and one for steps");
}

}  // namespace

struct SequenceLoader::Data {
  LoadedSequence::Loader loader;
  SequenceSource source;
  std::vector<Window> windows{};
  std::vector<std::int64_t> costs{};  ///< For each sequence, if there are several replicas.
  LoadedSequences kept{};

  void keep_all() {
    loader.store = std::make_shared<DeviceStore>(loader.ctx);
    loader.arena = std::make_unique<HostArena>();
    kept.reserve(source.count);
    while (std::ssize(kept) < source.count) {
      std::vector<std::int32_t> indices(
          std::min(sequences_at_once, source.count - std::ssize(kept)));
      std::iota(indices.begin(), indices.end(), kept.size());
      std::ranges::move(LoadedSequence::load(loader, source, indices), std::back_inserter(kept));
    }
    source.frames = {};
  }

  void list_windows() {
    windows.reserve(source.count);
    for (std::int32_t index = 0; index < source.count; ++index) {
      const std::int64_t steps = source.keep ? kept[index]->steps() : source.steps(index);
      if (steps < 1 || steps > std::numeric_limits<std::int32_t>::max())
        throw Error(fmt::format("sequence {} is said to have {} snapshots", index, steps));
      windows.push_back({index, 0, static_cast<std::int32_t>(steps)});
      if (loader.ctx.grid().replicas == 1) continue;
      costs.push_back(source.cost   ? source.cost(index)
                      : source.keep ? kept[index]->graphs().cost(windows.back())
                                    : steps);
    }
  }

  /// `latest` is the batch before, whose sequences a batch that continues it takes over.
  [[nodiscard]] Staged stage(const BatchPlan& plan, const Staged* latest) const {
    const std::vector<Batch::Sample> samples = deal_windows(
        loader.ctx, plan, [&](const Window& window) { return costs[window.sequence]; });
    std::vector<std::int32_t> indices;
    indices.reserve(samples.size());
    for (const Batch::Sample& sample : samples)
      indices.push_back(plan.windows[sample.position].sequence);

    const bool continues = latest != nullptr && latest->layout.plan.windows == plan.windows &&
                           latest->layout.plan.offset + latest->layout.plan.steps == plan.offset;
    LoadedSequences sequences;
    if (source.keep) {
      for (const std::int32_t index : indices) sequences.push_back(kept[index]);
    } else if (continues) {
      sequences = latest->sources;
    } else {
      sequences = LoadedSequence::load(loader, source, indices);
    }
    for (std::size_t i = 0; i < sequences.size(); ++i) {
      if (sequences[i]->steps() != windows[indices[i]].steps) {
        throw Error(fmt::format("sequence {} has {} snapshots, but its source said {}", indices[i],
                                sequences[i]->steps(), windows[indices[i]].steps));
      }
    }
    return Staged::of(loader, plan, samples, sequences, continues ? latest : nullptr);
  }

  /// `current`, if given, is set to each batch's part on the host as that batch is reached.
  static Batches batches(const std::shared_ptr<const Data>& data, const std::vector<Window>& order,
                         std::shared_ptr<const Staged>* current = nullptr) {
    const Options& options = data->loader.options;
    const auto latest = std::make_shared<std::shared_ptr<const Staged>>();
    const auto stage = [data, latest, current](const BatchPlan& plan) -> Batches::Finish {
      *latest = std::make_shared<const Staged>(data->stage(plan, latest->get()));
      return [data, current, staged = *latest] {
        if (current != nullptr) *current = staged;
        return finish(data->loader, *staged);
      };
    };
    // Staging sequences that are kept takes less time than starting a thread.
    return {plan_runs(order, options.batch_size, options.truncate), stage, !data->source.keep};
  }
};

SequenceLoader::SequenceLoader(Context& ctx, const std::vector<std::vector<Frame>>& sequences,
                               const Options& options)
    : SequenceLoader(ctx,
                     SequenceSource{.count = std::ssize(sequences),
                                    .frames =
                                        [&sequences](std::int64_t index) {
                                          return SequenceSource::Frames::lent(sequences[index]);
                                        },
                                    .concurrent = sequences.size() > sequences_at_once,
                                    .keep = true},
                     options) {}

SequenceLoader::SequenceLoader(Context& ctx, SequenceSource source, const Options& options)
    : data_(std::make_shared<Data>(Data{{ctx, options}, std::move(source)})) {
  check(data_->source, options);
  if (data_->source.keep) data_->keep_all();
  data_->list_windows();
}

Batches SequenceLoader::in_order() const { return Data::batches(data_, data_->windows); }

Batches SequenceLoader::shuffled(std::int64_t epoch) const {
  std::vector<Window> windows = data_->windows;
  shuffle_windows(windows, data_->loader.ctx.seed(), epoch);
  return Data::batches(data_, windows);
}

SequenceLoader::Outputs SequenceLoader::predict(const Predictor& model) const {
  Outputs outputs(data_->windows.size());
  std::shared_ptr<const Staged> staged;
  for (const Batch& batch : Data::batches(data_, data_->windows, &staged)) {
    const Predictions predictions = model(batch);
    if (std::ssize(predictions) != batch.inputs.size()) {
      throw Error(
          fmt::format("predict: the model must return a tensor for each of {} steps, not {}",
                      batch.inputs.size(), predictions.size()));
    }
    collect(data_->loader, *staged, batch, predictions, outputs);
  }
  return outputs;
}

}  // namespace halograph
