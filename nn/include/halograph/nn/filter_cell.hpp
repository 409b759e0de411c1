#pragma once

#include <halograph/nn/cell.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// A cell that is its `Stages`, with a parameter for each of their weights.
///
/// Parameters, with a gate after a gate along their columns: `input_weight`, `state_weight`, `bias`
/// and, with statics, `static_weight`. A filter's weight has `terms * channels` rows.
class FilterCell : public Cell {
 public:
  struct Options {
    std::int64_t inputs = 0;
    std::int64_t hidden = 64;
    int hops = 2;
    std::string name{};
    std::int64_t statics = 0;  ///< The channels of `Steps::statics`, or 0 to ignore those.
  };

  [[nodiscard]] const Stages& stages() const { return stages_; }
  [[nodiscard]] Filter filter() const { return stages_.filter; }

 protected:
  struct Kind {
    std::string name;
    Basis basis = Basis::chebyshev;
    Gating gating = Gating::gru;
    bool peepholes = false;
    bool filters_inputs = true;
  };

  FilterCell(Context& ctx, const Kind& kind, const Options& options);

 private:
  [[nodiscard]] std::vector<Tensor> run(const Steps& steps, State& state) const override;

  Stages stages_;
};

}  // namespace halograph
