#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <halograph/core/tensor.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// The rows that this shard holds of a parameter that has one for each node, or for each edge.
struct OwnRows {
  std::vector<std::int32_t> numbers;
  std::int64_t total = 0;
};

struct Parameter {
  std::string name;  ///< Such as `head.weight`.
  Tensor value;
  bool trained = true;  ///< Otherwise its layer keeps it up to date, as with a running mean.
  std::shared_ptr<const OwnRows> rows{};  ///< If set, `value` is `[own rows, 1, channels]`.
};

/// Something with parameters. Derive from it, and list the layers that you hold with `include`.
/// Recurrent state is never kept here: cells take it and return it.
class Module {
 public:
  [[nodiscard]] const std::vector<Parameter>& parameters() const { return parameters_; }
  /// Throws, listing the names there are, if there is no such parameter.
  [[nodiscard]] const Tensor& parameter(std::string_view name) const;

 protected:
  Module() = default;

  /// A whole weight of any shape, uniform in [-bound, bound]. Its values come from the launch's
  /// seed and `name` alone, so they are the same on every rank and every grid.
  Tensor add_parameter(Context& ctx, const std::string& name, Shape shape, double bound);
  /// The same with a row for each node or edge, which lies on that one's shard.
  Tensor add_parameter(Context& ctx, const std::string& name, OwnRows rows, std::int64_t channels,
                       double bound);
  /// With a given start. One that is not trained is saved and loaded with the rest.
  Tensor add_parameter(const std::string& name, const Tensor& start, bool trained = true);
  void include(const Module& layer);

  /// Glorot and Bengio's bound for a weight between layers of these sizes.
  [[nodiscard]] static double glorot(std::int64_t inputs, std::int64_t outputs);

  /// `name`, or if that is empty `kind`, `kind_2` and so on.
  [[nodiscard]] static std::string name_or(Context& ctx, const std::string& name,
                                           const std::string& kind);
  /// Throws unless `value` is at least `least`.
  static void require_size(std::string_view layer, std::string_view option, std::int64_t value,
                           std::int64_t least = 1);

 private:
  void add(const Parameter& parameter);

  std::vector<Parameter> parameters_;
};

/// Several modules as one: `Adam adam({cell, head})`.
class Modules : public Module {
 public:
  Modules(std::initializer_list<std::reference_wrapper<const Module>> modules) {
    for (const Module& module : modules) include(module);
  }

  /// Those that are trained.
  [[nodiscard]] std::vector<Tensor> weights() const;
};

}  // namespace halograph
