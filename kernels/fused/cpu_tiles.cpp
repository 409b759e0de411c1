#include "fused/cpu_tiles.hpp"

#include <Eigen/Core>
#include <cmath>

#include "cell_arithmetic.hpp"
#include "fused/gate_weights.hpp"

namespace halograph::kernels::cpu {
namespace {

/// One element: the `At` of cell_arithmetic.hpp.
struct At {
  using Value = float;
  bool bf16;
  std::int64_t node;
  std::int64_t row;
  int channel;
  int hidden;
  std::int64_t first = row * hidden + channel;

  static float logistic(float x) { return 1 / (1 + std::exp(-x)); }
  static float tanh(float x) { return std::tanh(x); }
  [[nodiscard]] At in_rows(std::int64_t stride, int column) const {
    return {bf16, node, row, channel, hidden, row * stride + column + channel};
  }
  [[nodiscard]] At in_gate(std::int32_t stride) const { return in_rows(stride, 0); }
  [[nodiscard]] float load(const Real* array) const {
    return reinterpret_cast<const float*>(array)[first];
  }
  [[nodiscard]] float load(const std::byte* array) const {
    if (bf16) return reinterpret_cast<const Eigen::bfloat16*>(array)[first];
    return load(reinterpret_cast<const Real*>(array));
  }
  void store(Real* array, float value) const { reinterpret_cast<float*>(array)[first] = value; }
  void store(std::byte* array, float value) const {
    if (!bf16) return store(reinterpret_cast<Real*>(array), value);
    reinterpret_cast<Eigen::bfloat16*>(array)[first] = Eigen::bfloat16(value);
  }
  [[nodiscard]] bool present(const Real* flags) const {
    return flags == nullptr || reinterpret_cast<const float*>(flags)[node] != 0;
  }
};

/// `[tile rows, channels]`
using Block = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

/// One sample of one tile.
struct Task {
  bool bf16;
  const TileRows& rows;
  std::int32_t index;
  std::int32_t sample;
  std::int32_t hidden;
  std::int32_t stride;

  [[nodiscard]] Tile tile() const {
    if (rows.tiles != nullptr) return rows.tiles[index];
    return {.first_row = index * tile_rows,
            .rows = std::min(tile_rows, rows.owned - index * tile_rows)};
  }
  [[nodiscard]] At at(std::int64_t node, int channel, int channels) const {
    return {bf16, node, node * rows.batch + sample, channel, channels};
  }

  template <class Visit>
  void each(const Visit& visit, int channels) const {
    for (int row = 0; row < tile().rows; ++row) {
      for (int col = 0; col < channels; ++col)
        visit(at(tile().first_row + row, col, channels), row, col);
    }
  }

  template <class Read>
  [[nodiscard]] Block block(const Read& read, int channels) const {
    Block values(tile().rows, channels);
    each([&](const At& element, int row, int col) { values(row, col) = read(element); }, channels);
    return values;
  }

  [[nodiscard]] Block own_rows(const std::byte* array) const {
    return block([&](const At& element) { return element.in_rows(stride, 0).load(array); }, hidden);
  }

  [[nodiscard]] Block term(const TileTerm& term) const {
    if (term.matrix == nullptr) return own_rows(term.source);
    Block sum = Block::Zero(tile().rows, hidden);
    const Tile& own = term.matrix[index];
    const auto* weights = reinterpret_cast<const float*>(own.weights);
    for (int i = 0; i < own.block_count * block_sources; ++i) {
      const bool remote = own.sources[i] >= rows.owned;
      const std::int32_t node = own.sources[i] - (remote ? rows.owned : 0);
      for (int col = 0; col < hidden; ++col) {
        const float value = at(node, col, stride).load(remote ? term.received : term.source);
        for (int row = 0; row < own.rows; ++row) {
          sum(row, col) +=
              weights[i / block_sources * block_entries + entry_of(row, i % block_sources)] * value;
        }
      }
    }
    return term.addend == nullptr ? sum : Block(2 * sum - own_rows(term.addend));
  }
};

template <class Work>
void for_each_task(bool bf16, const TileRows& rows, int hidden, int stride, const Work& work) {
  for (std::int32_t i = 0; i < rows.count; ++i) {
    for (std::int32_t sample = 0; sample < rows.batch; ++sample) {
      work(Task{bf16, rows, rows.chosen == nullptr ? i : rows.chosen[i], sample, hidden, stride});
    }
  }
}

/// A gate's packed weights: the inputs' rows, then each term's.
Eigen::Map<Block> weights_of(const GateShape& shape, const std::byte* packed, int gate) {
  auto* first = reinterpret_cast<float*>(const_cast<std::byte*>(packed));
  return {first + gate * shape.packed_size() / shape.gates,
          shape.inputs + shape.terms * shape.hidden, shape.hidden};
}

Eigen::Map<Block> part_of(const GateShape& shape, const float* parts, int gate, int slot) {
  const std::int64_t index = gate * (1 + shape.terms) + slot;
  return {const_cast<float*>(parts) + index * shape.hidden * shape.hidden, shape.hidden,
          shape.hidden};
}

Block inputs_of(const GateStage& op, const Task& task) {
  return task.block([&](const At& at) { return op.inputs[at.first]; }, op.shape.inputs);
}

void run_forward(const GateStage& op, const Task& task) {
  const int hidden = op.shape.hidden;
  std::array<Block, 2> sums;
  for (int i = 0; i < gate_count(op.stage); ++i) {
    const auto weights = weights_of(op.shape, op.packed, gate_of(op, i));
    sums[i] = inputs_of(op, task).lazyProduct(weights.topRows(op.shape.inputs));
    for (int k = 0; k < op.term_count; ++k) {
      sums[i] += task.term(op.terms[k])
                     .lazyProduct(weights.middleRows(op.shape.inputs + k * hidden, hidden));
    }
  }
  const auto finish = [&](const At& at, int row, int col) {
    const auto product = [&](int i) {
      const float own = sums.at(i)(row, col);
      if (op.addend == nullptr) return own;
      return own +
             op.addend[at.in_rows(std::int64_t{op.shape.gates} * hidden, gate_of(op, i) * hidden)
                           .first];
    };
    finish_forward(op.stage, op.arrays, at, product);
  };
  task.each(finish, hidden);
}

void run_backward(const GateStage& op, const Task& task) {
  const int hidden = op.shape.hidden;
  const int gate = op.gate;
  part_of(op.shape, op.parts, gate, 0).topRows(op.shape.inputs) +=
      inputs_of(op, task).transpose().lazyProduct(task.term(op.terms[0]));
  if (op.stage == Stage::inputs_back) return;
  const auto weights = weights_of(op.shape, op.packed, gate);
  Block state = task.own_rows(op.arrays.stored_before);
  if (const std::byte* factor = state_gate(op.stage, op.arrays))
    state.array() *= task.own_rows(factor).array();
  Block sum = Block::Zero(task.tile().rows, hidden);
  for (int k = 0; k < op.term_count; ++k) {
    const Block term = task.term(op.terms[k]);
    sum += term.lazyProduct(weights.middleRows(op.shape.inputs + k * hidden, hidden).transpose());
    part_of(op.shape, op.parts, gate, 1 + k) += state.transpose().lazyProduct(term);
  }
  task.each([&](const At& at, int row,
                int col) { finish_backward(op.stage, op.arrays, at, sum(row, col)); },
            hidden);
}

}  // namespace

void Tiles::operator()(const TileHop& op) const {
  for_each_task(op.bf16, op.rows, op.hidden, op.stride, [&](const Task& task) {
    Block sum = Block::Zero(task.tile().rows, op.hidden);
    for (int i = 0; i < op.count; ++i) {
      sum += op.factors.at(i) * task.term(op.terms.at(i));
      if (op.out.at(i) == nullptr) continue;
      const auto store = [&](const At& at, int row, int col) {
        at.in_rows(op.stride, 0).store(op.out.at(i), sum(row, col));
      };
      task.each(store, op.hidden);
      sum.setZero();
    }
  });
}

void Tiles::operator()(const PackGates& op) const {
  const GateShape& shape = op.shape;
  for (int gate = 0; gate < shape.gates; ++gate) {
    auto weights = weights_of(shape, op.packed, gate);
    for (int row = 0; row < weights.rows(); ++row) {
      for (int out = 0; out < shape.hidden; ++out) {
        weights(row, out) = row < shape.inputs
                                ? input_weight_of(op, gate, row, out)
                                : state_weight_of(op, gate, 0, row - shape.inputs, out);
      }
    }
  }
}

void Tiles::operator()(const GateStage& op) const {
  for_each_task(bf16, op.rows, op.shape.hidden, op.shape.hidden, [&](const Task& task) {
    runs_backward(op.stage) ? run_backward(op, task) : run_forward(op, task);
  });
}

/// Stages here use the first part alone.
void Tiles::operator()(const SumGateParts& op) const {
  for (int gate = 0; gate < op.shape.gates; ++gate) {
    for (int slot = 0; slot <= op.shape.terms; ++slot) {
      const auto part = part_of(op.shape, op.parts, gate, slot);
      for (int in = 0; in < part.rows(); ++in) {
        for (int out = 0; out < part.cols(); ++out)
          put_gradient(op, gate, slot, in, out, part(in, out));
      }
    }
  }
}

}  // namespace halograph::kernels::cpu
