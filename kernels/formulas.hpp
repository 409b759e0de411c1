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
    HALOGRAPH_ANYWHERE static void gradient(const V*, const V&, S, S, V*) {}
  };
  struct Copy {
    static constexpr int operands = 1;
    HALOGRAPH_ANYWHERE static V value(const V* x, S, S) { return x[0]; }
    HALOGRAPH_ANYWHERE static void gradient(const V*, const V& g, S, S, V* d) { d[0] = g; }
  };
  struct Affine {
    static constexpr int operands = 1;
    HALOGRAPH_ANYWHERE static V value(const V* x, S a, S b) { return a * x[0] + b; }
    HALOGRAPH_ANYWHERE static void gradient(const V*, const V& g, S a, S, V* d) { d[0] = a * g; }
  };
  struct Relu {
    static constexpr int operands = 1;
    HALOGRAPH_ANYWHERE static V value(const V* x, S, S) { return Math::if_positive(x[0], x[0]); }
    HALOGRAPH_ANYWHERE static void gradient(const V* x, const V& g, S, S, V* d) {
      d[0] = Math::if_positive(x[0], g);
    }
  };
  struct LeakyRelu {
    static constexpr int operands = 1;
    HALOGRAPH_ANYWHERE static V value(const V* x, S a, S) {
      return a * x[0] + (S(1) - a) * Math::if_positive(x[0], x[0]);
    }
    HALOGRAPH_ANYWHERE static void gradient(const V* x, const V& g, S a, S, V* d) {
      d[0] = a * g + (S(1) - a) * Math::if_positive(x[0], g);
    }
  };
  struct Softplus {
    static constexpr int operands = 1;
    HALOGRAPH_ANYWHERE static V value(const V* x, S, S) {
      return Math::if_positive(x[0], x[0]) + Math::log1p(Math::exp(-Math::abs(x[0])));
    }
    HALOGRAPH_ANYWHERE static void gradient(const V* x, const V& g, S, S, V* d) {
      d[0] = g * logistic(x[0]);
    }
  };
  struct Sigmoid {
    static constexpr int operands = 1;
    HALOGRAPH_ANYWHERE static V value(const V* x, S, S) { return logistic(x[0]); }
    HALOGRAPH_ANYWHERE static void gradient(const V* x, const V& g, S, S, V* d) {
      const V y = logistic(x[0]);
      d[0] = g * y * (S(1) - y);
    }
  };
  struct Tanh {
    static constexpr int operands = 1;
    HALOGRAPH_ANYWHERE static V value(const V* x, S, S) { return Math::tanh(x[0]); }
    HALOGRAPH_ANYWHERE static void gradient(const V* x, const V& g, S, S, V* d) {
      const V y = Math::tanh(x[0]);
      d[0] = g * (S(1) - y * y);
    }
  };
  struct Exp {
    static constexpr int operands = 1;
    HALOGRAPH_ANYWHERE static V value(const V* x, S, S) { return Math::exp(x[0]); }
    HALOGRAPH_ANYWHERE static void gradient(const V* x, const V& g, S, S, V* d) {
      d[0] = g * Math::exp(x[0]);
    }
  };
  struct Log {
    static constexpr int operands = 1;
    HALOGRAPH_ANYWHERE static V value(const V* x, S, S) { return Math::log(x[0]); }
    HALOGRAPH_ANYWHERE static void gradient(const V* x, const V& g, S, S, V* d) { d[0] = g / x[0]; }
  };
  struct Rsqrt {
    static constexpr int operands = 1;
    HALOGRAPH_ANYWHERE static V value(const V* x, S a, S) { return S(1) / Math::sqrt(x[0] + a); }
    HALOGRAPH_ANYWHERE static void gradient(const V* x, const V& g, S a, S, V* d) {
      d[0] = S(-0.5) * g * value(x, a, 0) / (x[0] + a);
    }
  };
  struct Abs {
    static constexpr int operands = 1;
    HALOGRAPH_ANYWHERE static V value(const V* x, S, S) { return Math::abs(x[0]); }
    HALOGRAPH_ANYWHERE static void gradient(const V* x, const V& g, S, S, V* d) {
      d[0] = Math::if_positive(x[0], g) - Math::if_positive(-x[0], g);
    }
  };
  struct Sqrt {
    static constexpr int operands = 1;
    HALOGRAPH_ANYWHERE static V value(const V* x, S, S) { return Math::sqrt(x[0]); }
    HALOGRAPH_ANYWHERE static void gradient(const V* x, const V& g, S, S, V* d) {
      d[0] = S(0.5) * g / Math::sqrt(x[0]);
    }
  };
  struct Power {
    static constexpr int operands = 1;
    HALOGRAPH_ANYWHERE static V value(const V* x, S a, S) { return Math::pow(x[0], a); }
    HALOGRAPH_ANYWHERE static void gradient(const V* x, const V& g, S a, S, V* d) {
      d[0] = a == 0 ? Math::splat(0) : V(a * g * Math::pow(x[0], a - 1));
    }
  };
  struct Sin {
    static constexpr int operands = 1;
    HALOGRAPH_ANYWHERE static V value(const V* x, S, S) { return Math::sin(x[0]); }
    HALOGRAPH_ANYWHERE static void gradient(const V* x, const V& g, S, S, V* d) {
      d[0] = g * Math::cos(x[0]);
    }
  };
  struct Cos {
    static constexpr int operands = 1;
    HALOGRAPH_ANYWHERE static V value(const V* x, S, S) { return Math::cos(x[0]); }
    HALOGRAPH_ANYWHERE static void gradient(const V* x, const V& g, S, S, V* d) {
      d[0] = -g * Math::sin(x[0]);
    }
  };
  struct Clamp {
    static constexpr int operands = 1;
    HALOGRAPH_ANYWHERE static V value(const V* x, S a, S b) {
      const V high = Math::splat(b);
      const V raised = Math::select(x[0] < a, Math::splat(a), x[0]);
      return Math::select(raised > b, high, raised);
    }
    HALOGRAPH_ANYWHERE static void gradient(const V* x, const V& g, S a, S b, V* d) {
      d[0] = Math::select(x[0] < a || x[0] > b, Math::splat(0), g);
    }
  };
  /// The normal distribution's share below x.
  HALOGRAPH_ANYWHERE static V normal_below(const V& x) {
    return S(0.5) * (S(1) + Math::erf(x * S(0.7071067811865476)));
  }
  struct Gelu {
    static constexpr int operands = 1;
    HALOGRAPH_ANYWHERE static V value(const V* x, S, S) { return x[0] * normal_below(x[0]); }
    HALOGRAPH_ANYWHERE static void gradient(const V* x, const V& g, S, S, V* d) {
      d[0] = g *
             (normal_below(x[0]) + S(0.3989422804014327) * x[0] * Math::exp(S(-0.5) * x[0] * x[0]));
    }
  };
  struct Silu {
    static constexpr int operands = 1;
    HALOGRAPH_ANYWHERE static V value(const V* x, S, S) { return x[0] * logistic(x[0]); }
    HALOGRAPH_ANYWHERE static void gradient(const V* x, const V& g, S, S, V* d) {
      const V y = logistic(x[0]);
      d[0] = g * y * (S(1) + x[0] * (S(1) - y));
    }
  };
  /// A NaN wins, and equals share the gradient.
  struct Maximum {
    static constexpr int operands = 2;
    HALOGRAPH_ANYWHERE static V value(const V* x, S, S) {
      return Math::select(x[0] < x[1] || Math::isnan(x[1]), x[1], x[0]);
    }
    HALOGRAPH_ANYWHERE static void gradient(const V* x, const V& g, S, S, V* d) {
      d[0] = Math::select(x[0] == x[1], S(0.5) * g, Math::select(x[0] < x[1], Math::splat(0), g));
      d[1] = g - d[0];
    }
  };
  struct Compare {
    static constexpr int operands = 2;
    HALOGRAPH_ANYWHERE static V value(const V* x, S a, S) {
      const auto allows = [bits = static_cast<int>(a)](int bit) {
        return Math::splat((bits & bit) != 0 ? 1 : 0);
      };
      return Math::select(
          x[0] < x[1], allows(1),
          Math::select(x[0] == x[1], allows(2), Math::select(x[0] > x[1], allows(4), allows(8))));
    }
    HALOGRAPH_ANYWHERE static void gradient(const V*, const V&, S, S, V* d) {
      d[0] = d[1] = Math::splat(0);
    }
  };
  struct Add {
    static constexpr int operands = 2;
    HALOGRAPH_ANYWHERE static V value(const V* x, S, S) { return x[0] + x[1]; }
    HALOGRAPH_ANYWHERE static void gradient(const V*, const V& g, S, S, V* d) { d[0] = d[1] = g; }
  };
  struct Subtract {
    static constexpr int operands = 2;
    HALOGRAPH_ANYWHERE static V value(const V* x, S, S) { return x[0] - x[1]; }
    HALOGRAPH_ANYWHERE static void gradient(const V*, const V& g, S, S, V* d) {
      d[0] = g;
      d[1] = -g;
    }
  };
  struct Multiply {
    static constexpr int operands = 2;
    HALOGRAPH_ANYWHERE static V value(const V* x, S, S) { return x[0] * x[1]; }
    HALOGRAPH_ANYWHERE static void gradient(const V* x, const V& g, S, S, V* d) {
      d[0] = g * x[1];
      d[1] = g * x[0];
    }
  };
  struct Divide {
    static constexpr int operands = 2;
    HALOGRAPH_ANYWHERE static V value(const V* x, S, S) { return x[0] / x[1]; }
    HALOGRAPH_ANYWHERE static void gradient(const V* x, const V& g, S, S, V* d) {
      d[0] = g / x[1];
      d[1] = -d[0] * x[0] / x[1];
    }
  };
  struct Mean {
    static constexpr int operands = 2;
    HALOGRAPH_ANYWHERE static V value(const V* x, S, S) {
      return Math::if_positive(x[1], x[0] / x[1]);
    }
    HALOGRAPH_ANYWHERE static void gradient(const V* x, const V& g, S, S, V* d) {
      d[0] = Math::if_positive(x[1], g / x[1]);
      d[1] = Math::splat(0);
    }
  };
  struct Where {
    static constexpr int operands = 3;
    HALOGRAPH_ANYWHERE static V value(const V* x, S, S) {
      return Math::select(x[2] == S(0), x[1], x[0]);
    }
    HALOGRAPH_ANYWHERE static void gradient(const V* x, const V& g, S, S, V* d) {
      d[0] = Math::select(x[2] == S(0), Math::splat(0), g);
      d[1] = Math::select(x[2] == S(0), g, Math::splat(0));
      d[2] = Math::splat(0);
    }
  };

  /// Calls `visit` with an object of the formula's type.
  template <class Visitor>
  static constexpr void select(Formula formula, const Visitor& visit) {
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
      case Formula::abs:          return visit(Abs{});
      case Formula::sqrt:         return visit(Sqrt{});
      case Formula::rsqrt:        return visit(Rsqrt{});
      case Formula::power:        return visit(Power{});
      case Formula::sin:          return visit(Sin{});
      case Formula::cos:          return visit(Cos{});
      case Formula::clamp:        return visit(Clamp{});
      case Formula::gelu:         return visit(Gelu{});
      case Formula::silu:         return visit(Silu{});
      case Formula::maximum:      return visit(Maximum{});
      case Formula::compare:      return visit(Compare{});
      case Formula::add:          return visit(Add{});
      case Formula::subtract:     return visit(Subtract{});
      case Formula::multiply:     return visit(Multiply{});
      case Formula::divide:       return visit(Divide{});
      case Formula::mean:         return visit(Mean{});
      case Formula::where:        return visit(Where{});
    }
    // clang-format on
  }
};

}  // namespace halograph::kernels
