#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <halograph/models/network.hpp>
#include <halograph/train/task.hpp>

/// The models that `train`, model files and the command line know by name. Any thread may call
/// these.
namespace HALOGRAPH_PUBLIC halograph {

/// What the rest of halograph must know about one network.
struct ModelTraits {
  /// It reads `Batch::ahead`: what is known of the horizon, the node's features and the lags.
  bool looks_ahead = false;
  /// It has parameters for each node, such as a `NodeEmbedding`, and so needs one series.
  bool knows_nodes = false;
  bool needs_all_nodes = false;  ///< No node may be absent from a snapshot.
  /// How many learned `[nodes, nodes]` matrices it holds. The memory plan measures all else.
  int dense_graphs = 0;

  // A model file whose weights fall short of these two is refused as damaged, before a network of
  // the size that it claims is built.

  std::int64_t longest_axis = 0;  ///< Some weight has an axis at least this long.
  double least_parameters = 0;

  /// Its forecast is not the members' mean, but a blend of them and of some simple rules, by shares
  /// that are fitted to the validation part. It needs `own_units`, and no carried state.
  bool blends = false;

  int batch_size = 64;  ///< The most windows in a training batch, unless the user gives a size.
};

/// All that makes a model. Only `name` and `make` must be given.
struct ModelSpec {
  std::string name;
  /// The one list that the command line, the model file, the resume check and `inspect` follow.
  std::vector<Option> options{};
  /// Builds one member on one rank. `make_network<YourNetwork>` serves.
  std::function<std::unique_ptr<Network>(const NetworkPlan&)> make{};
  std::function<ModelTraits(const ModelSettings&)> traits{};
  /// How to train it when an epoch has this many updates. By default it is `Recipe`'s defaults with
  /// `epochs_for(updates, 30)`.
  std::function<Recipe(const ModelSettings&, std::int64_t updates)> recipe{};
  /// Lets `train` choose options, `members`, `extra.lags` and `extra.weekday` to suit the data. It
  /// is called before the options that were not given get their defaults.
  std::function<void(ModelSettings&, const Dataset&)> fit_to_data{};
};

template <class Kind>
[[nodiscard]] std::unique_ptr<Network> make_network(const NetworkPlan& plan) {
  return std::make_unique<Kind>(plan);
}

/// The three options that are fields of `ModelSettings`, with these defaults.
[[nodiscard]] Option hidden_option(int usual = 64);
[[nodiscard]] Option hops_option(int usual = 2);
[[nodiscard]] Option layers_option(int usual = 1);

/// `least` epochs, or more, up to 200, where that is needed for `wanted` updates in all.
[[nodiscard]] int epochs_for(std::int64_t updates, int least, int wanted = 1500);

/// Adds a model for the rest of the process. Each program that trains or loads it must do so first.
/// Throws if the name is taken, or if the spec is unsound.
const ModelSpec& register_model(ModelSpec spec);

/// In alphabetical order.
[[nodiscard]] std::vector<std::string> model_names();
[[nodiscard]] bool is_registered(const std::string& name);
/// Throws, listing the names there are, for an unknown one. So do the three calls below.
[[nodiscard]] const ModelSpec& find_model(const std::string& name);

/// `settings` with a checked value for each of the model's options, and for no other. Throws
/// `OptionError` for a bad value, and for an entry of `options` that the model does not list.
[[nodiscard]] ModelSettings with_defaults(const ModelSettings& settings);
[[nodiscard]] ModelTraits traits_of(const ModelSettings& settings);
[[nodiscard]] Recipe recipe_of(const ModelSettings& settings, std::int64_t updates);

}  // namespace halograph
