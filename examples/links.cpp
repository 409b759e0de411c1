// Who will write to whom: link prediction on a log of events. A line has a source, a target and,
// last, a time in seconds. Without a log, one is simulated.
//
//     links [DEVICES [LOG SECONDS_A_STEP TEST_STEPS]]        links cpu CollegeMsg.txt 190080 14

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <iterator>
#include <map>
#include <random>
#include <sstream>

#include <halograph/halograph.hpp>

using namespace halograph;

struct Event {
  std::string source, target;
  std::int64_t time = 0;
};

std::vector<Event> read_log(const std::string& path) {
  std::ifstream file(path);
  std::vector<Event> log;
  for (std::string line; std::getline(file, line);) {
    std::ranges::replace(line, ',', ' ');
    std::istringstream text(line);
    const std::vector<std::string> words(std::istream_iterator<std::string>(text), {});
    std::int64_t time = 0;
    if (words.size() >= 3 && std::istringstream(words.back()) >> time)  // Or it is a header.
      log.push_back({words[0], words[1], time});
  }
  if (log.empty()) throw std::runtime_error("cannot read `source target time` from " + path);
  return log;
}

/// Half of the messages answer one from two steps before, and the others go to a stranger.
std::vector<Event> simulate_log() {
  std::mt19937 random(1);
  std::vector<Event> log;
  for (std::int64_t i = 0; i < 400; ++i) {
    const Event any{std::to_string(random() % 40), std::to_string(random() % 40), i / 10};
    const bool answers = i > 20 && i % 2 == 1;
    log.push_back(answers ? Event{log[i - 21].target, log[i - 21].source, any.time} : any);
  }
  return log;
}

/// A graph for each step, from the first event on. `halograph prepare --events` also makes one.
Dataset to_dataset(const std::vector<Event>& log, std::int64_t seconds) {
  const std::int64_t start = std::ranges::min(log, {}, &Event::time).time;
  Sequence series;
  std::map<std::string, NodeId> nodes;
  const auto node = [&](const std::string& id) {
    if (nodes.try_emplace(id, NodeId(nodes.size())).second) series.node_ids.push_back(id);
    return nodes[id];
  };
  std::vector<std::vector<Edge>> edges;
  for (const auto& [source, target, time] : log) {
    const std::size_t step = (time - start) / seconds;
    edges.resize(std::max(edges.size(), step + 1));
    edges[step].push_back({node(source), node(target)});
  }
  for (const std::vector<Edge>& some : edges) series.graphs.emplace_back(series.nodes(), some);
  series.readings = {std::ssize(edges), series.nodes(), 0, std::vector<float>()};  // No features.
  return {.features = {}, .sequences = {series}};
}

int main(int count, char** words) try {
  const bool given = count > 2;
  if (given && (count != 5 || std::stoll(words[3]) < 1))
    throw std::runtime_error("give a log, the seconds in a step and the number of test steps");
  Dataset dataset =
      given ? to_dataset(read_log(words[2]), std::stoll(words[3])) : to_dataset(simulate_log(), 1);
  // The last steps are the test, and half as many before them choose the epoch.
  const std::int64_t steps = dataset.sequences[0].steps(), test = given ? std::stoll(words[4]) : 8;
  dataset.split.times = {steps - test - test / 2, steps - test};

  const JobOptions job{.launch = {.devices = count > 1 ? words[1] : "auto"}};
  const LinkModel model = train_links(dataset, {.trainer = {.epochs = given ? 0 : 12}, .job = job});
  const LinkEvaluation scores = evaluate(model, dataset, job);
  const float next = score_links(model, dataset, {{NodeId{0}, NodeId{1}}}, job)[0];
  if (!is_main_process()) return 0;
  std::printf("model: MRR %.3f, AUC %.3f\n", scores.model.mrr, scores.model.auc);
  std::printf("recency: MRR %.3f, AUC %.3f\n", scores.recency.mrr, scores.recency.auc);
  std::printf("reply: MRR %.3f, AUC %.3f\n", scores.reply.mrr, scores.reply.auc);
  std::printf("the first pair links again in the next step with a probability of %.4f\n", next);
} catch (const std::exception& failure) {
  std::fprintf(stderr, "%s\n", failure.what());
  return 1;
}
