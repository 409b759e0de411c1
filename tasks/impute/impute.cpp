#include <fmt/format.h>

#include <algorithm>
#include <atomic>

#include <halograph/datasets/names.hpp>
#include <halograph/kernels/random.hpp>

#include <halograph/tasks/impute/network.hpp>
#include "forecast/conform.hpp"
#include "forecast/run_facts.hpp"
#include "impute/gap_windows.hpp"
#include "impute/job.hpp"
#include "impute/trust.hpp"
#include "saved_model.hpp"

namespace halograph {
namespace {

/// For each sequence.
using AllTracks = std::vector<Tracks>;

Dataset matched(const Imputer& model, const Dataset& dataset) {
  if (dataset.independent && !model.data.independent) {
    throw Error(
        "the model learned about the nodes of one series, but the data has independent sequences");
  }
  return conform(model.data, dataset);
}

/// With an embedding for each of the data's nodes. A new one gets the mean of all.
std::vector<Weight> weights_on(const Imputer& model, const Dataset& dataset) {
  std::vector<Weight> weights = model.trained.weights;
  const auto found = std::ranges::find(weights, imputer_embedding, &Weight::name);
  const std::int64_t known = model.data.sequences[0].nodes();
  const std::int64_t width = model.settings.hidden;
  if (found == weights.end() || found->shape != Shape{known, 1, width}) return weights;
  std::vector<float> table = std::exchange(found->values, {});
  table.resize(table.size() + width);
  for (std::int64_t at = 0; at < known * width; ++at)
    table[known * width + at % width] += table[at] / static_cast<float>(known);
  for (const std::int32_t row : rows_in(model, dataset.sequences[0]))
    std::copy_n(&table[row * width], width, std::back_inserter(found->values));
  found->shape[0] = dataset.nodes();
  return weights;
}

std::vector<Range> all_steps(const Dataset& dataset) {
  std::vector<Range> steps;
  steps.reserve(dataset.sequences.size());
  for (const Sequence& sequence : dataset.sequences) steps.push_back({0, sequence.steps()});
  return steps;
}

/// Each of `versions` of the dataset's readings, with the gaps in `steps` filled.
std::vector<AllTracks> filled(const Imputer& model, const Dataset& dataset,
                              const std::vector<AllTracks>& versions,
                              const std::vector<Range>& steps, const JobOptions& job) {
  tell_of_nodes(model.data, dataset, job);
  const std::vector<Weight> weights = weights_on(model, dataset);
  const JobPlan plan = plan_imputer(model, dataset, INT32_MAX, job);
  std::vector<AllTracks> results = versions;
  std::atomic_flag taken;
  launch(plan.applied_to(job.launch), [&](Context& ctx) {
    require_same_data(ctx, dataset);
    require_same_weights(ctx, weights);
    GapWindows windows(ctx, model, dataset, plan.batch_size, job.by);
    const std::unique_ptr<Network> network = make_imputing_network(model, windows.placement());
    write_weights(*network, weights);
    const Predictor predict = [&](const Batch& batch) {
      Predictions outputs(std::vector<Tensor>{});
      State state;
      ctx.step([&] { outputs = (*network)(batch, state); });
      return outputs;
    };
    // All ranks get the same values, so one in each process stores them.
    const bool stores = !taken.test_and_set();
    for (std::size_t i = 0; i < versions.size(); ++i) {
      const Trust trust(windows, versions[i], predict);
      windows.fill(versions[i], steps, predict, [&](const GapWindows::Filled& gap) {
        if (stores) results[i][gap.sequence].values[gap.cell] = trust.value_of(gap);
      });
    }
  });
  return results;
}

/// Throws if the model's arithmetic has failed.
double filled_value(const Imputer& model, const Tracks& tracks, std::int64_t track,
                    std::int64_t step) {
  const double value = tracks.in_data_units(track, tracks[track][step]);
  if (!std::isfinite(value)) throw Error("the model gave NaN or infinity for a gap");
  const bool signs =
      tracks.negative[track] || model.units.lowest[track % model.units.lowest.size()] < 0;
  return signs ? value : std::max(value, 0.0);
}

/// Scores the gaps of `given` in `steps` that `truth` has.
GapScores score(const Imputer& model, std::string gaps, const AllTracks& given,
                const AllTracks& result, const AllTracks& truth, const std::vector<Range>& steps) {
  GapScores scores{std::move(gaps)};
  for (const std::string& name : model.data.features) scores.features.push_back({name});
  std::vector<Bridge> bridges;
  for (std::size_t i = 0; i < given.size(); ++i) {
    for (std::int64_t track = 0; track < given[i].count(); ++track) {
      const std::span<const float> readings = given[i][track];
      find_bridges(
          steps[i], {0, given[i].steps}, [&](std::int64_t step) { return readings[step]; },
          bridges);
      GapScores::Feature& errors = scores.features[track % scores.features.size()];
      for (std::int64_t step = steps[i].begin; step < steps[i].end; ++step) {
        const double target = truth[i].in_data_units(track, truth[i][track][step]);
        if (!std::isnan(readings[step]) || std::isnan(target)) continue;
        errors.model.add(filled_value(model, result[i], track, step), target);
        errors.interpolation.add(
            given[i].in_data_units(track, bridges[step - steps[i].begin].interpolated()), target);
      }
    }
  }
  for (const GapScores::Feature& errors : scores.features) {
    scores.all.model.merge(errors.model);
    scores.all.interpolation.merge(errors.interpolation);
  }
  return scores;
}

/// Hides a cell with the probability `points`, and starts a failure there with `failures`.
Hide at_random(std::uint64_t seed, float points, float failures) {
  return [=](std::size_t sequence, std::int64_t track, std::span<double> series) {
    const std::uint64_t of_track = kernels::mix(kernels::mix(seed, sequence), track);
    for (std::int64_t step = 0, repaired = 0; step < std::ssize(series); ++step) {
      const std::uint64_t key = kernels::mix(of_track, step);
      if (kernels::uniform(kernels::mix(key, 0)) < failures)
        repaired =
            std::max(repaired, step + 12 + static_cast<std::int64_t>(kernels::mix(key, 1) % 37));
      if (step < repaired || kernels::uniform(key) < points) series[step] = NAN;
    }
  };
}

std::vector<std::string> names_of(std::span<const Sequence> sequences) {
  std::vector<std::string> names(sequences.size());
  std::ranges::transform(sequences, names.begin(), &Sequence::name);
  return names;
}

/// The steps that took no part in the model's training or validation.
std::vector<Range> unseen_steps(const Imputer& model, const Dataset& dataset) {
  std::vector<Range> steps = all_steps(dataset);
  if (!model.data.independent) {
    steps[0].begin = steps_before(dataset, 0, model.seen_until);
    return steps;
  }
  const std::vector<std::int32_t> places =
      match_names(names_of(dataset.sequences), names_of(model.data.sequences), false);
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (places[i] >= 0 && places[i] < model.seen_until) steps[i] = {};
  }
  return steps;
}

/// A graph that was made from the readings must not have seen the `steps` that are scored.
void require_unseen_graph(Dataset data, const std::vector<Range>& steps) {
  const auto first = std::ranges::find_if(steps, [](Range own) { return own.size() > 0; });
  if (first == steps.end()) return;
  const std::int64_t time = data.cadence.advance(data.sequences[0].start, first->begin);
  // Half a sequence more keeps the share from being rounded down.
  const double before = static_cast<double>(first - steps.begin()) + 0.5;
  data.split = data.independent ? Split{before / static_cast<double>(steps.size()), 0}
                                : Split{.times = {{time, time}}};
  require_graph_before(data, Part::test);
}

/// Puts the readings of `truth` into those gaps of `tracks` that `sequence` itself has.
void copy_truth(const Dataset& truth, std::size_t index, const Sequence& sequence, Tracks& tracks) {
  const Sequence& other = truth.sequences[index];
  const std::vector<std::int32_t> nodes = match_names(sequence.node_ids, other.node_ids, false);
  const std::int64_t features = sequence.readings.features();
  const std::vector<double> given = sequence.readings.read_all<double>();
  const std::vector<double> answers = other.readings.read_all<double>();
  for (std::int64_t step = 0; step < tracks.steps; ++step) {
    const std::int64_t time = truth.cadence.advance(sequence.start, step);
    const std::int64_t at = steps_before(truth, index, time);
    if (at == other.steps() || truth.cadence.advance(other.start, at) != time) continue;
    for (std::int64_t track = 0; track < tracks.count(); ++track) {
      const std::int64_t own = nodes[track / features] * features + track % features;
      if (own >= 0 && std::isnan(given[step * tracks.count() + track]))
        tracks.set(track, step, answers[at * other.nodes() * features + own]);
    }
  }
}

}  // namespace

Dataset load_data_for(const Imputer& model, const std::filesystem::path& path, Notes& notes,
                      const TableLayout& spelling) {
  return load_data_like(model.data, path, notes, spelling, {}, {}, Digits::all);
}

Dataset impute(const Imputer& model, const Dataset& dataset, const JobOptions& job) {
  Dataset data = matched(model, dataset);
  const std::vector<AllTracks> results =
      filled(model, data, {tracks_of(model, data)}, all_steps(data), job);
  const std::int64_t features = std::ssize(data.features);
  for (std::size_t i = 0; i < data.sequences.size(); ++i) {
    Sequence& sequence = data.sequences[i];
    const Tracks& tracks = results[0][i];
    const auto fill = [&]<class T>(std::vector<T>& values) {
      const bool all_present = sequence.graphs.fixed();
      for (std::int64_t step = 0; step < tracks.steps; ++step) {
        const Snapshot graph =
            all_present ? Snapshot() : sequence.graphs.read(sequence.graphs.size() > 1 ? step : 0);
        for (std::int64_t track = 0; track < tracks.count(); ++track) {
          T& value = values[step * tracks.count() + track];
          if (std::isnan(value) &&
              (all_present ||
               graph.is_present(NodeId{static_cast<std::int32_t>(track / features)})))
            value = static_cast<T>(filled_value(model, tracks, track, step));
        }
      }
    };
    Reals values = sequence.readings.read_steps({0, tracks.steps});
    std::visit(fill, values);
    sequence.readings = Readings(tracks.steps, sequence.nodes(), features, std::move(values));
  }
  data.split = dataset.split;
  return with_features(std::move(data), dataset.features);
}

std::vector<GapScores> evaluate(const Imputer& model, const Dataset& dataset,
                                const JobOptions& job) {
  const Dataset data = matched(model, dataset);
  const std::vector<Range> steps = unseen_steps(model, data);
  require_unseen_graph(data, steps);
  const AllTracks truth = tracks_of(model, data);
  const std::vector<AllTracks> given = {
      tracks_of(model, data, at_random(job.launch.seed, 0.25F, 0)),
      tracks_of(model, data, at_random(job.launch.seed, 0.05F, 0.0015F))};
  const std::vector<AllTracks> results = filled(model, data, given, steps, job);
  std::vector<GapScores> scores = {score(model, "points", given[0], results[0], truth, steps),
                                   score(model, "blocks", given[1], results[1], truth, steps)};
  if (scores[0].all.model.count > 0) return scores;
  throw Error(fmt::format(
      "the data has no reading to hide {} the model was trained or validated on: give later data, "
      "or train with another `split`",
      model.data.independent
          ? "but in sequences that"
          : "from " + data.cadence.format(model.seen_until) + " on, which follows what"));
}

GapScores evaluate_against(const Imputer& model, const Dataset& dataset, const Dataset& truth,
                           const JobOptions& job) {
  const Dataset data = matched(model, dataset);
  const Dataset answers = matched(model, truth);
  const std::vector<AllTracks> given = {tracks_of(model, data)};
  AllTracks targets = given[0];
  const std::vector<std::int32_t> places =
      match_names(names_of(data.sequences), names_of(answers.sequences), false);
  for (std::size_t i = 0; i < targets.size(); ++i) {
    if (places[i] >= 0) copy_truth(answers, places[i], data.sequences[i], targets[i]);
  }
  const std::vector<Range> steps = all_steps(data);
  GapScores scores =
      score(model, "truth", given[0], filled(model, data, given, steps, job)[0], targets, steps);
  if (scores.all.model.count > 0) return scores;
  throw Error("the true values have no reading that the data lacks, at the data's times and nodes");
}

}  // namespace halograph
