#include <algorithm>
#include <cmath>

#include <halograph/core/ops.hpp>
#include <halograph/models/registry.hpp>
#include <halograph/train/plans.hpp>

#include <halograph/tasks/classify/network.hpp>
#include "ranking.hpp"
#include "saved_model.hpp"

namespace halograph {
namespace {

using Sequences = std::vector<std::vector<Frame>>;

constexpr Sizes<ClassifierSettings, 5> classifier_sizes{
    {{{"inputs", &ClassifierSettings::inputs, 1, 1 << 20},
      {"classes", &ClassifierSettings::classes, 2, 1 << 20},
      {"edge_inputs", &ClassifierSettings::edge_inputs, 0, 1 << 20},
      {"hidden", &ClassifierSettings::hidden, 1, 4096},
      {"hops", &ClassifierSettings::hops, 0, 16}}}};

constexpr std::array target_names = {"nodes", "edges", "graphs", "sequences"};

int batch_size_of(const JobOptions& job) { return job.batch_size != 0 ? job.batch_size : 16; }

bool has_label(const std::vector<Frame>& frames) {
  return std::ranges::any_of(frames, [](const Frame& frame) {
    return !std::ranges::all_of(frame.y, [](float label) { return std::isnan(label); });
  });
}

/// Frames whose arrays do not fit are left for the loader to refuse.
Scaler fit_scaler(const Sequences& sequences, const ClassifierSettings& settings) {
  std::vector<Moments> nodes(settings.inputs);
  std::vector<Moments> edges(settings.edge_inputs);
  const auto add = [](std::vector<Moments>& moments, const std::vector<float>& values) {
    if (!moments.empty() && values.size() % moments.size() == 0 &&
        std::ranges::all_of(values, [](float value) { return std::isfinite(value); }))
      add_readings(moments, values);
  };
  for (const std::vector<Frame>& frames : sequences) {
    for (const Frame& frame : frames) {
      add(nodes, frame.x);
      add(edges, frame.edge_features);
    }
  }
  nodes.insert(nodes.end(), edges.begin(), edges.end());
  return Scaler::from(nodes);
}

std::vector<float> one_hot(const Frame& frame, const ClassifierSettings& settings,
                           const std::string& name) {
  std::size_t rows = 1;
  if (settings.targets == TargetsOf::nodes) rows = frame.x.size() / settings.inputs;
  if (settings.targets == TargetsOf::edges) rows = frame.edge_index.size() / 2;
  if (!frame.y.empty() && frame.y.size() != rows)
    throw Error(fmt::format("{}: y has {} label(s), but needs {}", name, frame.y.size(), rows));
  std::vector<float> y;
  for (const float label : frame.y) {
    y.resize(y.size() + settings.classes, std::isnan(label) ? NAN : 0);
    if (std::isnan(label)) continue;
    if (label < 0 || label >= static_cast<float>(settings.classes) || label != std::floor(label)) {
      throw Error(fmt::format("{} has the label {}, but the classes are 0 to {}", name, label,
                              settings.classes - 1));
    }
    y[y.size() - settings.classes + static_cast<std::size_t>(label)] = 1;
  }
  return y;
}

/// With standardised inputs. It is over the sequences that have a label, or else over all of them
/// without their labels.
SequenceLoader load(Context& ctx, const Classifier& model, const Sequences& sequences,
                    const JobOptions& job, bool labelled) {
  const ClassifierSettings& settings = model.settings;
  std::vector<std::size_t> chosen;
  for (std::size_t i = 0; i < sequences.size(); ++i) {
    if (!labelled || has_label(sequences[i])) chosen.push_back(i);
  }
  const auto frames = [&](std::int64_t index) {
    std::vector<Frame> own = sequences[chosen[index]];
    for (std::size_t step = 0; step < own.size(); ++step) {
      Frame& frame = own[step];
      for (std::size_t i = 0; i < frame.x.size(); ++i)
        frame.x[i] = model.scaler.apply(frame.x[i], i % settings.inputs);
      for (std::size_t i = 0; settings.edge_inputs > 0 && i < frame.edge_features.size(); ++i)
        frame.edge_features[i] =
            model.scaler.apply(frame.edge_features[i], settings.inputs + i % settings.edge_inputs);
      if (!labelled) frame.y.clear();
      frame.y =
          one_hot(frame, settings, fmt::format("sequence {}, snapshot {}", chosen[index], step));
    }
    return own;
  };
  return {ctx,
          SequenceSource{
              .count = std::ssize(chosen), .frames = frames, .concurrent = true, .keep = true},
          {.inputs = settings.inputs,
           .outputs = settings.classes,
           .batch_size = batch_size_of(job),
           .by = job.by.value_or(PartitionBy::nodes),
           .edge_inputs = settings.edge_inputs,
           .targets = settings.targets}};
}

std::string checksum_of(const Sequences& sequences) {
  Checksum sum;
  const auto add = [&sum](const auto& values) {
    sum.add(std::ssize(values));
    for (const auto value : values) sum.add_real(static_cast<double>(value));
  };
  for (const std::vector<Frame>& frames : sequences) {
    sum.add(std::ssize(frames));
    for (const Frame& frame : frames) {
      for (const auto* values : {&frame.x, &frame.edge_weight, &frame.y, &frame.edge_features})
        add(*values);
      add(frame.edge_index);
      for (const std::string& id : frame.node_ids) sum.add_text(id);
    }
  }
  return sum.text();
}

Predictions logits_of(const Network& network, const Batch& batch,
                      const ClassifierSettings& settings) {
  State state;
  Predictions logits = network(batch, state);
  require_fit(logits, batch, settings.classes);
  return logits;
}

/// `probabilities` is `[labels, classes]`.
ClassScores score(const std::vector<int>& labels, const std::vector<float>& probabilities,
                  int classes) {
  ClassScores scores{std::ssize(labels)};
  const auto count = static_cast<double>(labels.size());
  for (std::size_t i = 0; i < labels.size(); ++i) {
    const auto row = std::span(probabilities).subspan(i * classes, classes);
    if (std::ranges::max_element(row) - row.begin() == labels[i]) ++scores.accuracy;
    scores.cross_entropy -= std::log(std::max(row[labels[i]], 1e-30F)) / count;
  }
  scores.accuracy /= count;
  double areas = 0;
  int counted = 0;
  for (int label = 0; label < classes; ++label) {
    std::array<std::vector<float>, 2> sides;
    for (std::size_t i = 0; i < labels.size(); ++i)
      sides[labels[i] == label ? 1 : 0].push_back(probabilities[i * classes + label]);
    scores.commonest = std::max(scores.commonest, static_cast<double>(sides[1].size()) / count);
    std::ranges::sort(sides[0]);
    if (const std::optional<double> area = area_under_roc(sides[1], sides[0])) {
      areas += *area;
      scores.auc = areas / ++counted;
    }
  }
  return scores;
}

class ClassifyTask final : public Task {
 public:
  ClassifyTask(Context& ctx, Classifier described, const Sequences& training,
               const Sequences& validation, const JobOptions& job, Facts facts)
      : described_(std::move(described)),
        training_(load(ctx, described_, training, job, true)),
        validation_(load(ctx, described_, validation, job, true)),
        network_(make_classifying_network(ctx, described_.settings)),
        facts_(std::move(facts)) {}

  [[nodiscard]] TaskInfo info() const override {
    const auto write = [model = described_](Hdf5File& file) {
      classifier_sizes.write(file, model.settings);
      file.set("task/settings/targets", static_cast<std::int64_t>(model.settings.targets));
      file.write("scaler/mean", model.scaler.mean);
      file.write("scaler/scale", model.scaler.scale);
    };
    return {.name = classify_task,
            .recipe = {.learning_rate = 0.01,
                       .epochs = epochs_for(training_.in_order().size(), 10, 300),
                       .clip_norm = 1},
            .facts = facts_,
            .write = write};
  }
  [[nodiscard]] const Module& model() const override { return *network_; }
  [[nodiscard]] Batches training_batches(int epoch) const override {
    return training_.shuffled(epoch);
  }
  [[nodiscard]] Tensor loss(const Batch& batch, State& /*state*/) const override {
    return masked_cross_entropy(logits_of(*network_, batch, described_.settings), batch.targets);
  }
  [[nodiscard]] std::optional<Validation> validate() const override {
    return mean_loss(validation_.in_order());
  }

 private:
  Classifier described_;
  SequenceLoader training_;
  SequenceLoader validation_;
  std::unique_ptr<Network> network_;
  Facts facts_;
};

}  // namespace

Classifier train_classifier(const Sequences& training, const Sequences& validation,
                            const ClassifierOptions& options) {
  Facts facts = classifier_sizes.checked(options.model);
  if (std::ranges::none_of(training, has_label))
    throw Error("the training sequences have no label");
  facts.insert(facts.end(),
               {{"`targets`", target_names.at(static_cast<std::size_t>(options.model.targets))},
                {"`batch_size`", std::to_string(batch_size_of(options.job))},
                {"the checksum of the training sequences", checksum_of(training)},
                {"the checksum of the validation sequences", checksum_of(validation)}});
  Classifier model{options.model, fit_scaler(training, options.model)};
  const auto make = [&](Context& ctx) {
    return std::make_unique<ClassifyTask>(ctx, model, training, validation, options.job, facts);
  };
  model.trained = Trainer(options.trainer).fit(options.job.launch, make).best;
  return model;
}

Classifier load_classifier(const std::filesystem::path& path) {
  const Hdf5File file = Hdf5File::open(path, model_format);
  TrainedWeights trained = read_weights_for(classify_task, file, path);
  Classifier model{
      classifier_sizes.read(file),
      {read_finite<double>(file, "scaler/mean"), read_finite<double>(file, "scaler/scale")},
      std::move(trained)};
  const int targets = read_size(file, "task/settings/targets", 0);
  const std::size_t channels = model.settings.inputs + model.settings.edge_inputs;
  if (targets >= std::ssize(target_names) || model.scaler.mean.size() != channels ||
      model.scaler.scale.size() != channels || std::ranges::min(model.scaler.scale) <= 0)
    file.reject("its targets or its scaler do not fit a classifier");
  model.settings.targets = static_cast<TargetsOf>(targets);
  return model;
}

SequenceLoader::Outputs classify(const Classifier& model, const Sequences& sequences,
                                 const JobOptions& job) {
  const Facts data = {{"the checksum of the sequences", checksum_of(sequences)}};
  return result_of_ranks(job.launch, [&](Context& ctx) {
    require_same_on_all_ranks(ctx, data);
    require_same_weights(ctx, model.trained.weights);
    const std::unique_ptr<Network> network = make_classifying_network(ctx, model.settings);
    write_weights(*network, model.trained.weights);
    return load(ctx, model, sequences, job, false).predict([&](const Batch& batch) {
      Predictions outputs = logits_of(*network, batch, model.settings);
      for (Tensor& output : outputs) output = softmax(output);
      return outputs;
    });
  });
}

ClassScores evaluate(const Classifier& model, const Sequences& sequences, const JobOptions& job) {
  const int classes = model.settings.classes;
  const bool whole = model.settings.targets == TargetsOf::sequences;
  const SequenceLoader::Outputs outputs = classify(model, sequences, job);
  std::vector<int> labels;
  std::vector<float> probabilities;
  for (std::size_t i = 0; i < sequences.size(); ++i) {
    for (std::size_t step = 0; step < sequences[i].size(); ++step) {
      const Frame& frame = sequences[i][step];
      const std::string name = fmt::format("sequence {}, snapshot {}", i, step);
      if (one_hot(frame, model.settings, name).empty()) continue;
      if (whole && step + 1 < sequences[i].size())
        throw Error(name + " has a y, but a whole sequence's label belongs in its last snapshot");
      for (std::size_t row = 0; row < frame.y.size(); ++row) {
        if (std::isnan(frame.y[row])) continue;
        labels.push_back(static_cast<int>(frame.y[row]));
        std::copy_n(&outputs[i][whole ? 0 : step][row * classes], classes,
                    std::back_inserter(probabilities));
      }
    }
  }
  if (labels.empty()) throw Error("the sequences have no label to score");
  if (!std::ranges::all_of(probabilities, [](float value) { return std::isfinite(value); }))
    throw Error("the model gave NaN for a probability");
  return score(labels, probabilities, classes);
}

}  // namespace halograph
