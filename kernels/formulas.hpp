#pragma once

#include <cmath>

#include <halograph/kernels/ops.hpp>

#include "anywhere.hpp"

/// Each elementwise formula, once, with its derivative. `Math::Value` is a float on the GPU and a
/// short vector on the CPU; `Math` supplies the functions that differ between the two.
/// `gradient` takes the inputs x and the output's gradient g, and writes the inputs' gradients d.
namespace halograph::kernels {

template <class Math>
struct Formulas {
  using V = typename Math::Value;
  using S = typename Math::Scalar;

  HALOGRAPH_ANYWHERE static V logistic(const V& x) { return S(1) / (S(1) + Math::exp(-x)); }

  struct Constant {
    static constexpr int operands = 0;
    HALOGRAPH_ANYWHERE static V value(const V*, S a, S) { return Math::splat(a); }
    HALOGRAPH_ANYWHERE static void gradient(const V*, const V&, S, V*) {}
  };
  struct Copy {
    static constexpr int operands = 1;
    HALOGRAPH_ANYWHERE static V value(const V* x, S, S) { return x[0]; }
    HALOGRAPH_ANYWHERE static void gradient(const V*, const V& g, S, V* d) { d[0] = g; }
  };
  struct Affine {
    static constexpr int operands = 1;
    HALOGRAPH_ANYWHERE static V value(const V* x, S a, S b) { return a * x[0] + b; }
    HALOGRAPH_ANYWHERE static void gradient(const V*, const V& g, S a, V* d) { d[0] = a * g; }
  };
  struct Relu {
    static constexpr int operands = 1;
    HALOGRAPH_ANYWHERE static V value(const V* x, S, S) { return Math::if_positive(x[0], x[0]); }
    HALOGRAPH_ANYWHERE static void gradient(const V* x, const V& g, S, V* d) {
      d[0] = Math::if_positive(x[0], g);
    }
  };
  struct LeakyRelu {
    static constexpr int operands = 1;
    HALOGRAPH_ANYWHERE static V value(const V* x, S a, S) {
      return a * x[0] + (S(1) - a) * Math::if_positive(x[0], x[0]);
    }
    HALOGRAPH_ANYWHERE static void gradient(const V* x, const V& g, S a, V* d) {
      d[0] = a * g + (S(1) - a) * Math::if_positive(x[0], g);
    }
  };
  struct Softplus {
    static constexpr int operands = 1;
    HALOGRAPH_ANYWHERE static V value(const V* x, S, S) {
      const V above = Math::if_positive(x[0], x[0]);
      return above + Math::log1p(Math::exp(x[0] - S(2) * above));
    }
    HALOGRAPH_ANYWHERE static void gradient(const V* x, const V& g, S, V* d) {
      d[0] = g * logistic(x[0]);
    }
  };
  struct Sigmoid {
    static constexpr int operands = 1;
    HALOGRAPH_ANYWHERE static V value(const V* x, S, S) { return logistic(x[0]); }
    HALOGRAPH_ANYWHERE static void gradient(const V* x, const V& g, S, V* d) {
      const V y = logistic(x[0]);
      d[0] = g * y * (S(1) - y);
    }
  };
  struct Tanh {
    static constexpr int operands = 1;
    HALOGRAPH_ANYWHERE static V value(const V* x, S, S) { return Math::tanh(x[0]); }
    HALOGRAPH_ANYWHERE static void gradient(const V* x, const V& g, S, V* d) {
      const V y = Math::tanh(x[0]);
      d[0] = g * (S(1) - y * y);
    }
  };
  struct Exp {
    static constexpr int operands = 1;
    HALOGRAPH_ANYWHERE static V value(const V* x, S, S) { return Math::exp(x[0]); }
    HALOGRAPH_ANYWHERE static void gradient(const V* x, const V& g, S, V* d) {
      d[0] = g * Math::exp(x[0]);
    }
  };
  struct Log {
    static constexpr int operands = 1;
    HALOGRAPH_ANYWHERE static V value(const V* x, S, S) { return Math::log(x[0]); }
    HALOGRAPH_ANYWHERE static void gradient(const V* x, const V& g, S, V* d) { d[0] = g / x[0]; }
  };
  struct InverseRoot {
    static constexpr int operands = 1;
    HALOGRAPH_ANYWHERE static V value(const V* x, S a, S) { return S(1) / Math::sqrt(x[0] + a); }
    HALOGRAPH_ANYWHERE static void gradient(const V* x, const V& g, S a, V* d) {
      d[0] = S(-0.5) * g * value(x, a, 0) / (x[0] + a);
    }
  };
  struct Add {
    static constexpr int operands = 2;
    HALOGRAPH_ANYWHERE static V value(const V* x, S, S) { return x[0] + x[1]; }
    HALOGRAPH_ANYWHERE static void gradient(const V*, const V& g, S, V* d) { d[0] = d[1] = g; }
  };
  struct Subtract {
    static constexpr int operands = 2;
    HALOGRAPH_ANYWHERE static V value(const V* x, S, S) { return x[0] - x[1]; }
    HALOGRAPH_ANYWHERE static void gradient(const V*, const V& g, S, V* d) {
      d[0] = g;
      d[1] = -g;
    }
  };
  struct Multiply {
    static constexpr int operands = 2;
    HALOGRAPH_ANYWHERE static V value(const V* x, S, S) { return x[0] * x[1]; }
    HALOGRAPH_ANYWHERE static void gradient(const V* x, const V& g, S, V* d) {
      d[0] = g * x[1];
      d[1] = g * x[0];
    }
  };
  struct Divide {
    static constexpr int operands = 2;
    HALOGRAPH_ANYWHERE static V value(const V* x, S, S) { return x[0] / x[1]; }
    HALOGRAPH_ANYWHERE static void gradient(const V* x, const V& g, S, V* d) {
      d[0] = g / x[1];
      d[1] = -d[0] * x[0] / x[1];
    }
  };
  struct Mean {
    static constexpr int operands = 2;
    HALOGRAPH_ANYWHERE static V value(const V* x, S, S) {
      return Math::if_positive(x[1], x[0] / x[1]);
    }
    HALOGRAPH_ANYWHERE static void gradient(const V* x, const V& g, S, V* d) {
      d[0] = Math::if_positive(x[1], g / x[1]);
      d[1] = Math::splat(0);
    }
  };
  struct Gated {
    static constexpr int operands = 2;
    HALOGRAPH_ANYWHERE static V value(const V* x, S, S) { return logistic(x[0]) * x[1]; }
    HALOGRAPH_ANYWHERE static void gradient(const V* x, const V& g, S, V* d) {
      const V reset = logistic(x[0]);
      d[0] = g * x[1] * reset * (S(1) - reset);
      d[1] = g * reset;
    }
  };
  struct GruBlend {
    static constexpr int operands = 3;
    HALOGRAPH_ANYWHERE static V value(const V* x, S, S) {
      const V update = logistic(x[0]);
      return update * x[2] + (S(1) - update) * Math::tanh(x[1]);
    }
    HALOGRAPH_ANYWHERE static void gradient(const V* x, const V& g, S, V* d) {
      const V update = logistic(x[0]);
      const V candidate = Math::tanh(x[1]);
      d[0] = g * (x[2] - candidate) * update * (S(1) - update);
      d[1] = g * (S(1) - update) * (S(1) - candidate * candidate);
      d[2] = g * update;
    }
  };
  struct Choose {
    static constexpr int operands = 3;
    /// 0 for a flag of 0, and otherwise at least 1.
    HALOGRAPH_ANYWHERE static V is_set(const V& flag) {
      return Math::if_positive(flag, Math::splat(1)) + Math::if_positive(-flag, Math::splat(1));
    }
    HALOGRAPH_ANYWHERE static V value(const V* x, S, S) {
      const V set = is_set(x[2]);
      return Math::if_positive(set, x[0]) + Math::if_positive(S(1) - set, x[1]);
    }
    HALOGRAPH_ANYWHERE static void gradient(const V* x, const V& g, S, V* d) {
      d[0] = Math::if_positive(is_set(x[2]), g);
      d[1] = g - d[0];
      d[2] = Math::splat(0);
    }
  };

  /// Calls `visit` with an object of the formula's type.
  template <class Visitor>
  static void select(Formula formula, const Visitor& visit) {
    // clang-format off
    switch (formula) {
      case Formula::constant:     return visit(Constant{});
      case Formula::copy:         return visit(Copy{});
      case Formula::affine:       return visit(Affine{});
      case Formula::relu:         return visit(Relu{});
      case Formula::leaky_relu:   return visit(LeakyRelu{});
      case Formula::softplus:     return visit(Softplus{});
      case Formula::sigmoid:      return visit(Sigmoid{});
      case Formula::tanh:         return visit(Tanh{});
      case Formula::exp:          return visit(Exp{});
      case Formula::log:          return visit(Log{});
      case Formula::inverse_root: return visit(InverseRoot{});
      case Formula::add:          return visit(Add{});
      case Formula::subtract:     return visit(Subtract{});
      case Formula::multiply:     return visit(Multiply{});
      case Formula::divide:       return visit(Divide{});
      case Formula::mean:         return visit(Mean{});
      case Formula::gated:        return visit(Gated{});
      case Formula::gru_blend:    return visit(GruBlend{});
      case Formula::choose:       return visit(Choose{});
    }
    // clang-format on
  }
};

}  // namespace halograph::kernels
