#pragma once

#include <optional>
#include <random>
#include <string>
#include <vector>

#include <halograph/halograph.hpp>

/// The workloads of peers.py. A step is 12 recurrent steps with 2 hops, a linear head on the last
/// state, the MAE, its gradients and Adam.
namespace halograph::bench {

inline constexpr int steps = 12;
inline constexpr int features = 2;
inline constexpr int horizon = 12;

struct Workload {
  std::string name;
  Basis basis = Basis::chebyshev;
  int nodes = 0;
  int degree = 0;
  int batch = 0;
  int hidden = 0;
  /// A batch is graphs of `nodes / 40` to `nodes` nodes, with new edges at every step.
  bool ragged = false;
};

[[nodiscard]] const std::vector<Workload>& workloads();
/// Throws, listing the names there are, for an unknown one.
[[nodiscard]] Workload find_workload(const std::string& name);

[[nodiscard]] std::vector<float> normal_values(std::int64_t count, std::mt19937_64& random);
/// Each node receives from its nearest neighbours in the unit square. Numbers carry no locality.
[[nodiscard]] Snapshot random_graph(int nodes, int degree, std::mt19937_64& random);

/// A workload's data on the host, shared by the ranks.
struct Inputs {
  explicit Inputs(Workload chosen);

  Workload workload;
  Snapshot graph;
  std::vector<float> x;
  std::vector<float> y;
  std::vector<std::vector<Frame>> sequences;  ///< Of a ragged workload: four batches of them.
};

/// Sequences like the ragged workload's, each with one window. Eight batches of them are for
/// training.
[[nodiscard]] Dataset ragged_dataset(const Workload& workload);

/// One rank's model, with its batches ready on the device.
class Job {
 public:
  Job(Context& ctx, const Inputs& inputs, const std::optional<Partition>& partition = {});

  /// Trains on the next batch in turn.
  void step();
  /// The median wall time of a synchronised step, after a warm-up. Collective.
  [[nodiscard]] double step_ms();
  /// The wall time of training on a loader's batches, for each of them. Collective.
  [[nodiscard]] double pass_ms(Batches batches);

 private:
  void train_on(const Steps& inputs, const Target& target);

  Context& ctx_;
  std::vector<std::pair<Steps, Target>> batches_;
  GraphGru cell_;
  Linear head_;
  Adam adam_;
  std::size_t next_ = 0;
};

/// The wall time of `work` and of all that it queues.
[[nodiscard]] double milliseconds(Context& ctx, const std::function<void()>& work);

}  // namespace halograph::bench
