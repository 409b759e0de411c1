#include <algorithm>
#include <numeric>
#include <random>

#include "core/plain_array.hpp"
#include "support/scenarios.hpp"

// Random chains of ops on random strides and shardings, against a plain evaluation in float64.
namespace halograph::test {
namespace {

using Line = std::vector<Dual>;

/// Grows a chain twice over: as plain arrays now, and as steps that a rank runs later.
class Chain {
 public:
  explicit Chain(unsigned seed) : random_(seed), nodes_(pick(1, 5)), samples_(pick(1, 4)) {
    x_ = input({pick(1, 3), nodes_, samples_, pick(1, 9)}, true);
    for (int count = pick(1, 7); count > 0; --count) grow();
  }

  /// The output in the user's order, and the slope of a weighted sum of it.
  [[nodiscard]] Outcome expected() const {
    Outcome outcome = {{"y", {}}, {"slope", {slope_offset}}};
    const Values upstream = random_values(std::ssize(x_.elements), 9);
    for (std::size_t i = 0; i < upstream.size(); ++i) {
      outcome["y"].push_back(x_.elements[i].value);
      outcome["slope"][0] += upstream[i] * x_.elements[i].slope;
    }
    outcome["y"].push_back(1);
    return outcome;
  }

  [[nodiscard]] Outcome found(Context& ctx) const {
    const Placement placement(ctx, {random_graph(nodes_, 2 * nodes_, 1)});
    std::vector<Tensor> leaves;
    std::vector<Tensor> directions;
    for (const auto& [array, split] : inputs_) {
      for (const auto part : {&Dual::value, &Dual::slope}) {
        Values values;
        for (const Dual& element : array.elements) values.push_back(element.*part);
        const Tensor tensor =
            split ? placement.scatter(values, array.shape) : Tensor::from(ctx, array.shape, values);
        part == &Dual::value ? leaves.push_back(tensor.with_gradient())
                             : directions.push_back(tensor);
      }
    }
    ForwardPass pass(ctx, [&] {
      Tensor x = leaves[0];
      for (const auto& step : steps_) x = step(x, leaves);
      return std::vector{x};
    });
    const Tensor y = pass.outputs()[0];
    const Tensor position = flat_positions(placement, y);
    const Tensor upstream = take(
        Tensor::from(ctx, {std::ssize(x_.elements)}, random_values(std::ssize(x_.elements), 9)),
        position.to(Dtype::int64));
    const std::vector<Tensor> gradients = pass.gradients({upstream}, leaves);
    Outcome outcome = {{"slope", {slope_offset}}};
    for (std::size_t i = 0; i < leaves.size(); ++i)
      outcome["slope"][0] += sum(gradients[i] * directions[i]).item();
    outcome["y"].assign(x_.elements.size() + 1, NAN);
    outcome["y"].back() = 1;
    const auto positions = ctx.all_gather(position.rows_to_vector<std::int64_t>());
    const auto values = ctx.all_gather(y.rows_to_vector<double>());
    for (std::size_t rank = 0; rank < values.size(); ++rank) {
      for (std::size_t i = 0; i < values[rank].size(); ++i)
        outcome["y"].at(positions[rank].at(i)) = values[rank][i];
    }
    return outcome;
  }

  [[nodiscard]] const std::string& story() const { return story_; }

 private:
  using Step = std::function<Tensor(const Tensor&, const std::vector<Tensor>&)>;
  /// The slope's terms cancel, so it has no relative accuracy of its own.
  static constexpr double slope_offset = 20;

  int pick(std::int64_t least, std::int64_t most) {
    return static_cast<int>(least + random_() % (most - least + 1));
  }
  [[nodiscard]] int axes() const { return static_cast<int>(x_.shape.size()); }

  PlainArray input(const Shape& shape, bool split) {
    const Values numbers = random_values(2 * element_count(shape), random_());
    auto next = numbers.begin();
    return inputs_
        .emplace_back(PlainArray::make(shape,
                                       [&](const Shape&) {
                                         return Dual{*next++, *next++};
                                       }),
                      split)
        .first;
  }

  /// Where each of this rank's elements of the output lies in the whole.
  [[nodiscard]] Tensor flat_positions(const Placement& placement, const Tensor& y) const {
    Context& ctx = placement.context();
    const PlainArray own = PlainArray::make(y.shape(), [&](const Shape& index) {
      std::int64_t flat = 0;
      for (int axis = 0; axis < axes(); ++axis) {
        std::int64_t at = index[axis];
        if (roles_[axis] == 'n') at = number(placement.nodes()[at]);
        if (roles_[axis] == 's') at = ctx.replica() + at * ctx.grid().replicas;
        flat = flat * x_.shape[axis] + at;
      }
      return Dual{static_cast<double>(flat)};
    });
    Values values;
    for (const Dual& element : own.elements) values.push_back(element.value);
    return Tensor::from_rows(ctx, y.shape(), values, y.sharding());
  }

  void add(const std::string& name, PlainArray after, Step step) {
    x_ = std::move(after);
    story_ += name + to_string(x_.shape) + roles_ + ' ';
    steps_.push_back(std::move(step));
  }

  void each(const std::string& name, Tensor (*op)(const Tensor&),
            const std::function<Dual(const Dual&)>& plain) {
    add(name, PlainArray::make(x_.shape, [&](const Shape& index) { return plain(x_.at(index)); }),
        [op](const Tensor& x, const auto&) { return op(x); });
  }

  void grow() {
    const int axis = pick(0, axes() - 1);
    const bool whole = roles_[axis] == '-';
    switch (pick(0, 9)) {
      case 0:
        return each("sin", sin,
                    [](Dual x) { return x.through(std::sin(x.value), std::cos(x.value)); });
      case 1:
        return each("tanh", tanh, [](Dual x) {
          return x.through(std::tanh(x.value), 1 - std::pow(std::tanh(x.value), 2));
        });
      case 2:
        return swap(axis, pick(0, axes() - 1));
      case 3:
        return reduce(axis);
      case 4:
        return normalise(axis);
      case 5:
        return combine();
      case 6:
        return whole ? cut(axis) : weigh_by_own_mean(axis);
      case 7:
        return whole ? join(axis) : reduce(axis);
      case 8:
        return whole ? look_up(axis) : normalise(axis);
      default:
        return roles_.back() == '-' ? multiply() : swap(axis, axes() - 1);
    }
  }

  void swap(int a, int b) {
    Shape shape = x_.shape;
    std::swap(shape[a], shape[b]);
    std::swap(roles_[a], roles_[b]);
    const auto element = [&](Shape index) {
      std::swap(index[a], index[b]);
      return x_.at(index);
    };
    add("transpose", PlainArray::make(shape, element),
        [=](const Tensor& x, const auto&) { return transpose(x, a, b); });
  }

  static Dual total(const Line& line, double factor) {
    return std::accumulate(line.begin(), line.end(), Dual()) * Dual{factor};
  }

  void reduce(int axis) {
    const int kind = pick(0, 2);
    const bool keep = axes() == 1 || pick(0, 1) == 0;
    PlainArray after = x_.along(axis, 1, [&](const Line& line, std::int64_t) {
      if (kind == 2) return *std::ranges::max_element(line, {}, &Dual::value);
      return total(line, kind == 0 ? 1 : 1.0 / static_cast<double>(line.size()));
    });
    roles_[axis] = '-';
    if (!keep) {
      after.shape.erase(after.shape.begin() + axis);
      roles_.erase(axis, 1);
    }
    add(std::array{"sum", "mean", "max"}.at(kind), after, [=](const Tensor& x, const auto&) {
      return kind == 0 ? sum(x, axis, keep)
                       : (kind == 1 ? mean(x, axis, keep) : max(x, axis, keep));
    });
  }

  void normalise(int axis) {
    const auto element = [](Line line, std::int64_t at) {
      for (Dual& x : line) x = x.through(std::exp(x.value), std::exp(x.value));
      const Dual all = total(line, 1);
      return line[at] * all.through(1 / all.value, -1 / (all.value * all.value));
    };
    add("softmax", x_.along(axis, x_.shape[axis], element),
        [=](const Tensor& x, const auto&) { return softmax(x, axis); });
  }

  void weigh_by_own_mean(int axis) {
    const auto element = [](const Line& line, std::int64_t at) {
      return line[at] * total(line, 1.0 / static_cast<double>(line.size()));
    };
    add("weigh", x_.along(axis, x_.shape[axis], element),
        [=](const Tensor& x, const auto&) { return x * mean(x, axis, true); });
  }

  /// With a whole operand that broadcasts.
  void combine() {
    Shape shape = x_.shape;
    for (int axis = 0; axis < axes(); ++axis) {
      if (roles_[axis] != '-' || pick(0, 1) == 0) shape[axis] = 1;
    }
    const PlainArray other = input({shape.begin() + pick(0, axes()), shape.end()}, false);
    const bool adds = pick(0, 1) == 0;
    const auto element = [&](const Shape& at) {
      return adds ? x_.at(at) + other.at(at) : x_.at(at) * other.at(at);
    };
    add("combine", PlainArray::make(x_.shape, element),
        [adds, i = inputs_.size() - 1](const Tensor& x, const auto& in) {
          return adds ? x + in[i] : in[i] * x;
        });
  }

  void cut(int axis) {
    const int first = pick(0, x_.shape[axis] - 1);
    const int step = pick(1, 2);
    const int count = pick(1, (x_.shape[axis] - 1 - first) / step + 1);
    add("slice",
        x_.along(axis, count,
                 [&](const Line& line, std::int64_t at) { return line[first + at * step]; }),
        [=](const Tensor& x, const auto&) { return slice(x, axis, first, count, step); });
  }

  void join(int axis) {
    const std::int64_t extent = x_.shape[axis];
    const auto element = [&](const Line& line, std::int64_t at) {
      return at == 0 ? Dual{-2} : line[(at - 1) % extent] * Dual{at > extent ? 0.5 : 1};
    };
    add("concat", x_.along(axis, 2 * extent + 1, element), [=](const Tensor& x, const auto&) {
      return concat({pad(x, axis, 1, 0, -2), x / 2}, axis);
    });
  }

  void look_up(int axis) {
    std::vector<std::int64_t> indices(pick(1, 6));
    for (std::int64_t& index : indices) index = pick(0, x_.shape[axis] - 1);
    add("take",
        x_.along(axis, std::ssize(indices),
                 [&](const Line& line, std::int64_t at) { return line[indices[at]]; }),
        [=](const Tensor& x, const auto&) {
          return take(x, Tensor::from(x.context(), {std::ssize(indices)}, indices), axis);
        });
  }

  /// By a weight that is stored the other way round.
  void multiply() {
    const PlainArray weight = input({pick(1, 8), x_.shape.back()}, false);
    const auto element = [&](Line line, std::int64_t column) {
      for (std::int64_t k = 0; k < std::ssize(line); ++k)
        line[k] = line[k] * weight.at({column, k});
      return total(line, 1);
    };
    add("matmul", x_.along(axes() - 1, weight.shape[0], element),
        [i = inputs_.size() - 1](const Tensor& x, const auto& in) {
          return matmul(x, transpose(in[i]));
        });
  }

  std::mt19937 random_;
  int nodes_;
  int samples_;
  std::string roles_ = "-ns-";                       ///< For each axis: nodes, samples or neither.
  std::vector<std::pair<PlainArray, bool>> inputs_;  ///< With whether it is features.
  PlainArray x_;
  std::vector<Step> steps_;
  std::string story_;
};

class Composed : public OnDevices {};
HALOGRAPH_TEST_ON(Composed, "cpu", "gpu", "two_gpus");

TEST_P(Composed, OpsGiveThePlainValuesAndGradientsOnEveryGrid) {
  constexpr unsigned chains = 150;
  for (const Grid grid : launchable({{1, 1}, {3, 1}, {1, 2}, {2, 2}})) {
    launch(on(grid), [&](Context& ctx) {
      for (unsigned seed = 0; seed < chains; ++seed) {
        const Chain chain(seed + chains * grid.ranks());
        const Outcome found = chain.found(ctx);
        if (ctx.is_main()) {
          EXPECT_TRUE(agree(found, chain.expected())) << describe(grid) << ": " << chain.story();
        }
      }
    });
  }
}

}  // namespace
}  // namespace halograph::test
