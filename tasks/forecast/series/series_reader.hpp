#pragma once

#include <functional>

#include <halograph/core/context.hpp>

#include "forecast/series/active_series.hpp"
#include "forecast/series/local_series.hpp"

namespace halograph {

/// Whether any rank has a 1, for each place. Collective.
[[nodiscard]] std::vector<std::uint8_t> on_any_rank(Context& ctx, std::vector<std::uint8_t> flags);

/// Reads a dataset for one rank, in bounded memory, and turns it into what a model sees. Any thread
/// may call the `const` members that are not collective.
class SeriesReader {
 public:
  struct Options {
    Channels channels;
    WindowSize size;
    std::optional<Extent> bounds;
    std::optional<double> idle;  ///< If set, readings are held as `ActiveSeries`.
    std::size_t buffer_bytes = 0;
    std::vector<int> season{};
    ExtraInputs extra{};
    bool profiles_on_main_rank = false;
    bool rules = false;
  };

  /// Of one series, `nodes` are this shard's, or null if it has no lasting ones. Without a scaler
  /// it fits one, which is the same on any grid. Collective.
  SeriesReader(Context& ctx, const Dataset& dataset, const std::vector<NodeId>* nodes,
               const std::optional<Scaler>& scaler, const Options& options);

  [[nodiscard]] Context& context() const { return ctx_; }
  [[nodiscard]] const Dataset& dataset() const { return dataset_; }
  [[nodiscard]] const Scaler& scaler() const { return scaler_; }
  /// Of one series. It keeps the profiles of those nodes alone.
  [[nodiscard]] Scaler release_scaler(std::span<const NodeId> nodes);
  [[nodiscard]] const Options& options() const { return options_; }
  [[nodiscard]] const Channels& channels() const { return options_.channels; }
  /// Null unless `idle` is set.
  [[nodiscard]] const ActiveSeries* active(std::size_t sequence) const {
    return active_.empty() ? nullptr : &active_[sequence];
  }

  /// Of some nodes before step 0.
  [[nodiscard]] Cells fresh(std::size_t sequence, std::span<const NodeId> nodes) const;
  /// Lets the nodes' tracks take some steps.
  void advance(std::size_t sequence, std::span<const NodeId> nodes, Range steps,
               Cells& cells) const;
  /// Of some nodes before `step`, from all that came before it.
  [[nodiscard]] Cells cells_at(std::size_t sequence, std::span<const NodeId> nodes,
                               std::int64_t step) const;
  /// `[steps, nodes, features]`
  [[nodiscard]] Reals read(std::size_t sequence, std::span<const NodeId> nodes, Range steps) const;
  /// How many steps of that many nodes to read at once.
  [[nodiscard]] std::int64_t steps_at_once(std::int64_t nodes) const;
  /// `cells` are from before the first of the steps.
  [[nodiscard]] LocalSeries series(std::size_t sequence, Cells cells, Range steps,
                                   Reals readings) const;

  /// What to do with a sequence's columns.
  struct Pass {
    using Merge = std::function<void()>;
    std::int64_t end = 0;  ///< The steps to read. With none, the sequence is passed over.
    /// Runs on any thread. What it returns, if anything, runs on the caller's, in the order of the
    /// sequences, nodes and features.
    std::function<Merge(Column)> measure{};
  };
  /// Goes through the first `features` of this rank's share of all nodes, until it has `enough`.
  /// Each node is in one rank's share.
  void each_column(std::int64_t features, const std::function<Pass(std::size_t sequence)>& pass_of,
                   const std::function<bool()>& enough = {}) const;
  /// Of any one node.
  [[nodiscard]] Column column(std::size_t sequence, NodeId node, std::int64_t feature) const;
  [[nodiscard]] JudgedColumn judge(std::size_t sequence, Column column) const;

 private:
  struct Run;
  [[nodiscard]] Cells scaled(std::size_t sequence, std::span<const NodeId> nodes) const;
  [[nodiscard]] std::vector<NodeId> share_of(std::size_t sequence) const;
  [[nodiscard]] std::vector<Column> columns_of(const Run& run, Range rows,
                                               std::int64_t features) const;
  void measure(std::vector<Run>& runs, std::int64_t features) const;
  [[nodiscard]] Scaler fit_scaler(const std::vector<NodeId>* nodes) const;
  [[nodiscard]] std::vector<std::uint8_t> find_signs() const;

  Context& ctx_;
  const Dataset& dataset_;
  Options options_;
  std::vector<NodeId> share_;  ///< Of one series, ascending.
  std::vector<ActiveSeries> active_;
  Scaler scaler_;
  std::vector<std::int32_t> places_;  ///< Of one series' nodes in the scaler.
  std::vector<std::uint8_t> signs_;   ///< As in `LocalSeries::allow_signs`.
  // For each sequence, if the model reads any.
  std::vector<std::vector<float>> statics_;
  std::vector<std::shared_ptr<const Covariates>> covariates_;
};

}  // namespace halograph
