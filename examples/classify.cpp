// Did it spread along the contacts, or strike at random? Whole sequences of graphs are classified,
// with five folds. They are simulated, or read from temporal graphs in the TU format.
//
//     classify [DEVICES [PREFIX]]        classify cpu data/infectious_ct1

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <iterator>
#include <random>
#include <sstream>

#include <halograph/halograph.hpp>

using namespace halograph;

struct Outbreak {
  std::vector<double> infected;                 ///< When each node was, or infinity.
  std::vector<std::array<double, 3>> contacts;  ///< Source, target and time.
  float label = 0;
};

/// The numbers of each line.
std::vector<std::vector<double>> read_rows(const std::string& path) {
  std::ifstream file(path);
  std::vector<std::vector<double>> rows;
  for (std::string line; std::getline(file, line);) {
    std::ranges::replace(line, ',', ' ');
    std::istringstream text(line);
    rows.emplace_back(std::istream_iterator<double>(text), std::istream_iterator<double>());
  }
  if (rows.empty()) throw std::runtime_error("cannot read " + path);
  return rows;
}

/// Nodes and graphs count from 1. A node's labels are pairs of a time and 0 or 1.
std::vector<Outbreak> read_outbreaks(const std::string& prefix) {
  std::vector<Outbreak> all;
  for (const auto& row : read_rows(prefix + "_graph_labels.txt"))
    all.push_back({{}, {}, static_cast<float>(row.at(0))});
  const auto graphs = read_rows(prefix + "_graph_indicator.txt");
  const auto graph_of = [&](std::size_t node) -> Outbreak& {
    return all.at(graphs.at(node).at(0) - 1);
  };
  std::vector<double> places;
  for (const auto& labels : read_rows(prefix + "_node_labels.txt")) {
    std::vector<double>& infected = graph_of(places.size()).infected;
    places.push_back(static_cast<double>(infected.size()));
    infected.push_back(labels.at(labels.size() - 1) == 1 ? labels.at(labels.size() - 2) : HUGE_VAL);
  }
  const auto times = read_rows(prefix + "_edge_attributes.txt");
  for (std::size_t i = 0; const auto& ends : read_rows(prefix + "_A.txt")) {
    const std::size_t source = ends.at(0) - 1, target = ends.at(1) - 1;
    graph_of(source).contacts.push_back(
        {places.at(source), places.at(target), times.at(i++).at(0)});
  }
  return all;
}

std::vector<Outbreak> simulate_outbreaks() {
  std::mt19937 random(1);
  std::vector<Outbreak> all(60);
  for (std::size_t i = 0; i < all.size(); ++i) {
    auto& [infected, contacts, label] = all[i];
    label = static_cast<float>(i % 2);
    infected = {0, 0, 0};
    infected.resize(8 + random() % 5, HUGE_VAL);
    for (double time = 1, end = 2 + random() % 3; time <= end; ++time) {
      for (int contact = 0; contact < 3; ++contact) {
        const std::size_t source = random() % 4, target = random() % infected.size();
        contacts.push_back({1.0 * source, 1.0 * target, time});
        double& victim = infected[label == 1 ? target : random() % infected.size()];
        if (infected[source] < time) victim = std::min(victim, time + 1);
      }
    }
  }
  return all;
}

/// A frame for each `span` of time. A node says whether it is infected at the frame's start and at
/// its end, and a contact how long before or after the infection of each end it was.
std::vector<Frame> to_frames(const Outbreak& outbreak, double span) {
  std::vector<Frame> frames(1);
  std::vector<std::vector<std::int64_t>> targets(1);
  for (const auto& [source, target, time] : outbreak.contacts) {
    const auto step = static_cast<std::size_t>(time / span);
    frames.resize(std::max(frames.size(), step + 1));
    targets.resize(frames.size());
    frames[step].edge_index.push_back(static_cast<std::int64_t>(source));
    targets[step].push_back(static_cast<std::int64_t>(target));
    for (const double end : {source, target}) {
      const double since = time - outbreak.infected[static_cast<std::size_t>(end)];
      const auto nearness = static_cast<float>(1 / (1 + std::abs(since)));
      frames[step].edge_features.insert(frames[step].edge_features.end(),
                                        {since >= 0 ? 1.0F : 0.0F, nearness});
    }
  }
  for (std::size_t step = 0; step < frames.size(); ++step) {
    Frame& frame = frames[step];
    frame.edge_index.insert(frame.edge_index.end(), targets[step].begin(), targets[step].end());
    for (const double time : outbreak.infected) {
      for (const double edge : {step * span, (step + 1) * span})
        frame.x.push_back(time <= edge ? 1 : 0);
    }
  }
  frames.back().y = {outbreak.label};
  return frames;
}

int main(int count, char** words) try {
  const std::vector<Outbreak> outbreaks =
      count > 2 ? read_outbreaks(words[2]) : simulate_outbreaks();
  double end = 1;
  for (const Outbreak& outbreak : outbreaks) {
    for (const auto& contact : outbreak.contacts) end = std::max(end, contact[2] + 1);
  }
  std::vector<std::vector<Frame>> sequences;
  sequences.reserve(outbreaks.size());
  for (const Outbreak& outbreak : outbreaks)
    sequences.push_back(to_frames(outbreak, std::ceil(end / 6)));
  std::mt19937 random(1);
  for (std::size_t left = sequences.size(); left > 1; --left)
    std::swap(sequences[left - 1], sequences[random() % left]);

  const ClassifierOptions options{
      .model = {.inputs = 2, .edge_inputs = 4, .hidden = 16},
      .trainer = {.epochs = count > 2 ? 0 : 15},
      .job = {.launch = {.devices = count > 1 ? words[1] : "auto", .shards = 1}}};
  const std::size_t folds = count > 2 ? 5 : 1;
  double accuracy = 0, auc = 0;
  for (std::size_t fold = 0; fold < folds; ++fold) {
    // A fifth is the test, and an eighth of the rest chooses the epoch.
    std::vector<std::vector<Frame>> training, validation, test;
    for (std::size_t i = 0; i < sequences.size(); ++i)
      (i % 5 == fold ? test : (i / 5 % 8 == fold ? validation : training)).push_back(sequences[i]);
    const ClassScores scores =
        evaluate(train_classifier(training, validation, options), test, options.job);
    accuracy += scores.accuracy / folds;
    auc += scores.auc.value_or(NAN) / folds;
  }
  if (is_main_process()) std::printf("accuracy %.3f, AUC %.3f\n", accuracy, auc);
} catch (const std::exception& failure) {
  std::fprintf(stderr, "%s\n", failure.what());
  return 1;
}
