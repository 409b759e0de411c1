#pragma once

#include <concepts>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <halograph/tasks/forecast/remarks.hpp>
#include <halograph/tasks/forecast/trained_model.hpp>

namespace HALOGRAPH_PUBLIC halograph {

struct Forecast {
  std::vector<std::int64_t> times{};  ///< Of its steps.
  std::int64_t nodes = 0;
  std::vector<std::string> columns{};  ///< The targets, and then such as `speed_q0.1`.
  /// `[steps, nodes, columns]`, in the data's units. NaN for the nodes that have ended, and at
  /// times that never have readings.
  std::vector<double> values{};
  Remarks remarks{};

  [[nodiscard]] double at(std::int64_t step, std::int64_t node, std::int64_t column = 0) const;
};

struct ForecasterOptions {
  std::string device = "auto";  ///< `cpu`, `cuda:N`, or `auto` for the first GPU if there is one.
  Precision precision = Precision::automatic;
  int threads = 1;  ///< On the CPU.
  /// For other nodes than those it was trained on. A model of independent sequences needs them.
  std::vector<std::string> node_ids{};
  /// Their edges, unless those come with the first push. A model that learned about each node takes
  /// a new one to be like its neighbours here, or without any like the mean of all.
  std::optional<Snapshot> graph{};
  /// Their `[nodes, node features]`, as in `Sequence`, with the columns of the model's data. If
  /// empty, a node has those that it had in training, and a new one has none.
  std::vector<double> node_features{};
};

/// A trained model in a service: push a snapshot at a time, and forecast at any moment. It gives
/// what `forecast` gives on all that was pushed, in memory that does not grow.
///
/// One thread may use it at a time. Separate ones are independent.
class Forecaster {
 public:
  explicit Forecaster(const TrainedModel& model, const ForecasterOptions& options = {});
  Forecaster(Forecaster&&) noexcept;
  Forecaster& operator=(Forecaster&&) noexcept;
  ~Forecaster();

  /// The orders of nodes and features in all arrays, and what the times count.
  [[nodiscard]] const std::vector<std::string>& node_ids() const;
  [[nodiscard]] const std::vector<std::string>& features() const;
  [[nodiscard]] const Cadence& cadence() const;

  /// `readings` is `[nodes, features]` in the data's units, with NaN where one is missing. `time`
  /// is a whole number of steps after the last; the steps between have no readings. Without
  /// `graph`, the edges stay as they were. A push that is refused changes nothing.
  void push(std::int64_t time, const std::vector<double>& readings,
            const std::optional<Snapshot>& graph = std::nullopt);
  template <std::same_as<float> T>
  void push(std::int64_t time, const std::vector<T>& readings,
            const std::optional<Snapshot>& graph = std::nullopt) {
    push(time, {readings.begin(), readings.end()}, graph);
  }

  /// Gives a value for each covariate of the model's data, as in `Sequence`, before the step at
  /// `time` is pushed. Those that are known in advance are needed for the steps to forecast too.
  /// NaN is no value. Nor is a `--missing-value` other than 0 that lies over three standard
  /// deviations from the covariate's mean in training.
  void set_covariates(std::int64_t time, const std::vector<double>& values);

  /// The time of the step after the last one pushed. None before the first.
  [[nodiscard]] std::optional<std::int64_t> next_time() const;
  /// Whether it has had the steps that a forecast reads.
  [[nodiscard]] bool ready() const;

  /// `steps` of 0 means the model's horizon, as in `Windows::forecast`. If it has features that are
  /// known in advance, `known` is their `[steps, nodes, known features]`, with the steps rounded up
  /// to whole horizons.
  [[nodiscard]] Forecast forecast(int steps = 0, const std::vector<double>& known = {});
  template <std::same_as<float> T>
  [[nodiscard]] Forecast forecast(int steps, const std::vector<T>& known) {
    return forecast(steps, {known.begin(), known.end()});
  }

  /// Saves all that it remembers of the pushes. A failure leaves an existing file as it was.
  void save(const std::filesystem::path& path) const;
  /// Takes that over, on any device. Throws if it was saved with another model or other nodes.
  void load(const std::filesystem::path& path);

 private:
  struct Data;
  /// Throws after a move.
  [[nodiscard]] Data& data() const;

  std::unique_ptr<Data> data_;
};

inline constexpr FileFormat stream_format{"halograph stream", 2};

}  // namespace halograph
