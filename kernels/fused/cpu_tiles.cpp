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
  std::int32_t hidden;  ///< Of each term.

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
    return block([&](const At& element) { return element.load(array); }, hidden);
  }

  /// The first of a pair takes its sources from the second, as on a GPU.
  [[nodiscard]] Block term(const Terms& all, int k) const {
    const TileTerm& term = all.each.at(k);
    if (term.matrix == nullptr) return own_rows(term.source);
    Block sum = Block::Zero(tile().rows, hidden);
    const Tile& own = term.matrix[index];
    const bool leads = all.paired && (all.count - k) % 2 == 0;
    const std::int32_t* sources = leads ? all.each.at(k + 1).matrix[index].sources : own.sources;
    const auto* weights = reinterpret_cast<const float*>(own.weights);
    for (int i = 0; i < own.block_count * block_sources; ++i) {
      const bool remote = sources[i] >= rows.owned;
      const std::int32_t node = sources[i] - (remote ? rows.owned : 0);
      for (int col = 0; col < hidden; ++col) {
        const float value = at(node, col, hidden).load(remote ? term.received : term.source);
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
void for_each_task(const Terms& terms, const Work& work) {
  const TileRows& rows = terms.rows;
  for (std::int32_t i = 0; i < rows.count; ++i) {
    for (std::int32_t sample = 0; sample < rows.batch; ++sample)
      work(Task{terms.bf16, rows, rows.chosen == nullptr ? i : rows.chosen[i], sample,
                terms.channels});
  }
}

/// A gate's packed weights for a term, or for the inputs if that is -1.
Eigen::Map<Block> weights_of(const GateShape& shape, const std::byte* packed, int gate, int term) {
  const std::int64_t row = term < 0 ? 0 : shape.inputs + term * shape.channels;
  auto* first = reinterpret_cast<float*>(const_cast<std::byte*>(packed));
  return {first + gate * (shape.packed_size() / shape.gates) + row * shape.hidden,
          term < 0 ? shape.inputs : shape.channels, shape.hidden};
}

Eigen::Map<Block> part_of(const GateShape& shape, const float* parts, int gate, int slot) {
  const std::int64_t index = gate * (1 + shape.terms) + slot;
  return {const_cast<float*>(parts) + index * shape.hidden * shape.hidden, shape.hidden,
          shape.hidden};
}

Block inputs_of(const float* inputs, const GateShape& shape, const Task& task) {
  return task.block([&](const At& at) { return inputs == nullptr ? 1 : inputs[at.first]; },
                    shape.inputs);
}

void run_forward(const TileProduct& op, const Task& task) {
  const int hidden = op.shape.hidden;
  Block sums = Block::Zero(task.tile().rows, Eigen::Index{op.gates.count} * hidden);
  const auto add = [&](int term, const Block& values, std::int64_t column) {
    for (Eigen::Index i = 0; i < op.gates.count; ++i) {
      sums.middleCols(i * hidden, hidden) += values.lazyProduct(
          weights_of(op.shape, op.packed, op.gates.at(static_cast<int>(i)), term));
    }
    const auto keep = [&](const At& at, int row, int col) {
      at.in_rows(op.operand.stride, static_cast<int>(column))
          .store(op.operand.data, values(row, col));
    };
    if (op.operand.data != nullptr) task.each(keep, static_cast<int>(values.cols()));
  };
  add(-1, inputs_of(op.inputs, op.shape, task), op.operand.cols - op.shape.inputs);
  for (int k = 0; k < op.terms.count; ++k)
    add(k, task.term(op.terms, k), std::int64_t{k} * op.terms.channels);
  const auto finish = [&](const At& at, int row, int col) {
    const auto product = [&](int i) {
      const float own = sums(row, i * hidden + col);
      if (op.addend.data == nullptr) return own;
      return own + op.addend.row<float>(at.row)[op.gates.at(i) * hidden + col];
    };
    if (op.stage == Stage::plain) return finish_backward(op.stage, op.arrays, at, product(0));
    finish_forward(op.stage, op.arrays, at, product);
  };
  task.each(finish, hidden);
}

/// For a TileProduct or a GateBackward.
template <class Op>
void run_transposed(const Op& op, const Task& task) {
  const Gates& gates = op.gates;
  const GateShape& shape = op.shape;
  Block sum = Block::Zero(task.tile().rows, shape.channels);
  for (int k = 0; k < op.terms.count; ++k) {
    const Block term = task.term(op.terms, k);
    for (int i = 0; i < gates.count; ++i) {
      sum += term.middleCols(Eigen::Index{i} * shape.hidden, shape.hidden)
                 .lazyProduct(weights_of(shape, op.packed, gates.at(i), k).transpose());
    }
  }
  task.each([&](const At& at, int row,
                int col) { finish_backward(op.stage, op.arrays, at, sum(row, col)); },
            shape.channels);
}

}  // namespace

void Tiles::operator()(const TileHop& op) const {
  for_each_task(op.terms, [&](const Task& task) {
    for (int k = 0; k < op.terms.count; ++k) {
      const Block term = task.term(op.terms, k);
      task.each([&](const At& at, int row, int col) { at.store(op.out.at(k), term(row, col)); },
                op.terms.channels);
    }
  });
}

void Tiles::operator()(const PackGates& op) const {
  for (int gate = 0; gate < op.shape.gates; ++gate) {
    for (int term = -1; term < op.shape.terms; ++term) {
      auto weights = weights_of(op.shape, op.packed, gate, term);
      for (int in = 0; in < weights.rows(); ++in) {
        for (int out = 0; out < weights.cols(); ++out)
          weights(in, out) = weight_of(op, term, in, gate, out);
      }
    }
  }
}

void Tiles::operator()(const TileProduct& op) const {
  for_each_task(op.terms, [&](const Task& task) {
    op.transposed ? run_transposed(op, task) : run_forward(op, task);
  });
}

void Tiles::operator()(const GateBackward& op) const {
  for_each_task(op.terms, [&](const Task& task) {
    const int hidden = op.shape.hidden;
    const auto add = [&](int slot, const Block& left, const Block& term) {
      for (int i = 0; i < op.gates.count; ++i) {
        part_of(op.shape, op.parts, op.gates.at(i), slot).topRows(left.cols()) +=
            left.transpose().lazyProduct(term.middleCols(Eigen::Index{i} * hidden, hidden));
      }
    };
    add(0, inputs_of(op.inputs, op.shape, task), task.term(op.terms, 0));
    if (op.stage == Stage::inputs_back) return;
    const Block state =
        task.block([&](const At& at) { return multiplied(op.stage, op.arrays, at); }, hidden);
    for (int k = 0; k < op.terms.count; ++k) add(1 + k, state, task.term(op.terms, k));
    run_transposed(op, task);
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
