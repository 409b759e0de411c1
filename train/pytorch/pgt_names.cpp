#include <fmt/format.h>

#include <algorithm>

#include <halograph/train/pgt_weights.hpp>

// For each layer, which of PGT's tensors is which part of our parameters.
namespace halograph {
namespace {

using fmt::format;

/// Some rows of a parameter seen as a matrix, and some equal blocks of its columns.
struct WeightPart {
  std::string parameter;
  std::int64_t blocks = 1;
  std::vector<std::int64_t> taken = {0};
  std::int64_t terms = 1;  ///< Equal blocks of its rows,
  std::int64_t term = 0;   ///< and the one that is taken.
};

class Table {
 public:
  Table(const std::string& attribute, const Module& layer, std::string own_name,
        std::vector<PgtLayer::Piece>& pieces)
      : prefix_(attribute.empty() ? "" : attribute + "."),
        layer_(layer),
        own_(std::move(own_name) + "."),
        pieces_(pieces) {}

  [[nodiscard]] const Tensor& parameter(const std::string& name) const {
    return layer_.parameter(own_ + name);
  }
  [[nodiscard]] bool has(const std::string& name) const {
    return std::any_of(layer_.parameters().begin(), layer_.parameters().end(),
                       [&](const Parameter& own) { return own.name == own_ + name; });
  }

  /// PyTorch holds it as we do. `shape` is its own, if that is not the part's.
  PgtLayer::Piece& same(const std::string& name, const WeightPart& part, const Shape& shape = {}) {
    const Tensor& whole = parameter(part.parameter);
    const std::int64_t columns = whole.dim(-1);
    const std::int64_t rows = whole.size() / columns / part.terms;
    const std::int64_t width = columns / part.blocks;
    const std::int64_t taken = width * std::ssize(part.taken);
    PgtLayer::Piece piece{prefix_ + name,
                          whole.shape().size() == 1 ? Shape{taken} : Shape{rows, taken},
                          own_ + part.parameter};
    if (!shape.empty()) piece.shape = shape;
    for (std::int64_t row = part.term * rows; row < (part.term + 1) * rows; ++row) {
      for (const std::int64_t block : part.taken) {
        for (std::int64_t i = 0; i < width; ++i)
          piece.elements.push_back(row * columns + block * width + i);
      }
    }
    return pieces_.emplace_back(std::move(piece));
  }

  void transposed(const std::string& name, const WeightPart& part) {
    PgtLayer::Piece& piece = same(name, part);
    const std::vector<std::int64_t> by_row = piece.elements;
    const std::int64_t rows = piece.shape[0];
    const std::int64_t columns = piece.shape[1];
    for (std::int64_t i = 0; i < rows * columns; ++i)
      piece.elements[i % columns * rows + i / columns] = by_row[i];
    piece.shape = {columns, rows};
  }

  void spare(const std::string& name, const WeightPart& part, const Shape& shape = {}) {
    same(name, part, shape).spare = true;
  }
  void unused(const std::string& name) { pieces_.push_back({prefix_ + name}); }

  /// One gate's `ChebConv`.
  void chebyshev(const std::string& name, const std::string& weight, const WeightPart& bias,
                 std::int64_t terms, bool first) {
    same(name + ".bias", bias).spare = !first;
    for (std::int64_t k = 0; k < terms; ++k)
      transposed(format("{}.lins.{}.weight", name, k), {weight, bias.blocks, bias.taken, terms, k});
  }

  /// `torch.nn.LSTM`, whose gates are in the order i, f, g, o.
  void lstm(const std::string& name, const std::string& own) {
    const auto part = [&](const char* kind) { return WeightPart{own + kind, 4, {0, 2, 1, 3}}; };
    transposed(name + ".weight_ih_l0", part(".input_weight"));
    transposed(name + ".weight_hh_l0", part(".state_weight"));
    same(name + ".bias_ih_l0", part(".bias"));
    spare(name + ".bias_hh_l0", part(".bias"));
  }

 private:
  std::string prefix_;
  const Module& layer_;
  std::string own_;
  std::vector<PgtLayer::Piece>& pieces_;
};

/// Returns its filter's terms.
std::int64_t require_pgts_filter(const FilterCell& cell, const Table& table) {
  if (table.has("static_weight")) throw Error(cell.name() + ": PGT's cells have no statics");
  if (cell.filter().basis == Basis::pgt_chebyshev) return cell.filter().terms();
  if (cell.filter().chains() == 2)
    throw Error(cell.name() +
                ": PGT's DCRNN computes something else, so weights do not carry over");
  throw Error(cell.name() +
              ": PGT scales a directed graph in another way. To share its weights, make this cell "
              "with Basis::pgt_chebyshev, which is the same on a symmetric graph");
}

constexpr std::string_view lstm_gates = "icfo";

}  // namespace

PgtLayer::PgtLayer(const std::string& attribute, const Linear& layer)
    : parameters_(layer.parameters()) {
  const std::string& weight = parameters_[0].name;
  Table table(attribute, layer, weight.substr(0, weight.rfind('.')), pieces_);
  table.transposed("weight", {"weight"});
  table.same("bias", {"bias"});
}

PgtLayer::PgtLayer(const std::string& attribute, const GraphGru& cell)
    : parameters_(cell.parameters()) {
  Table table(attribute, cell, cell.name(), pieces_);
  const std::int64_t terms = require_pgts_filter(cell, table);
  for (int gate = 0; gate < 3; ++gate) {
    table.chebyshev(format("conv_x_{}", "zrh"[gate]), "input_weight", {"bias", 3, {gate}}, terms,
                    true);
    table.chebyshev(format("conv_h_{}", "zrh"[gate]), "state_weight", {"bias", 3, {gate}}, terms,
                    false);
  }
}

PgtLayer::PgtLayer(const std::string& attribute, const GConvLstm& cell)
    : parameters_(cell.parameters()) {
  Table table(attribute, cell, cell.name(), pieces_);
  const std::int64_t terms = require_pgts_filter(cell, table);
  for (int gate = 0; gate < 4; ++gate) {
    const WeightPart bias{"bias", 4, {gate}};
    table.chebyshev(format("conv_x_{}", lstm_gates[gate]), "input_weight", bias, terms, true);
    table.chebyshev(format("conv_h_{}", lstm_gates[gate]), "state_weight", bias, terms, false);
    table.spare(format("b_{}", lstm_gates[gate]), bias, {1, cell.outputs()});
  }
  for (int gate = 0; gate < 3; ++gate)
    table.same(format("w_c_{}", "ifo"[gate]), {.parameter = "peepholes", .terms = 3, .term = gate});
}

PgtLayer::PgtLayer(const std::string& attribute, const GcLstm& cell)
    : parameters_(cell.parameters()) {
  Table table(attribute, cell, cell.name(), pieces_);
  const std::int64_t terms = require_pgts_filter(cell, table);
  for (int gate = 0; gate < 4; ++gate) {
    const WeightPart bias{"bias", 4, {gate}};
    table.same(format("W_{}", lstm_gates[gate]), {"input_weight", 4, {gate}});
    table.chebyshev(format("conv_{}", lstm_gates[gate]), "state_weight", bias, terms, true);
    table.spare(format("b_{}", lstm_gates[gate]), bias, {1, cell.outputs()});
  }
}

PgtLayer::PgtLayer(const std::string& attribute, const Lrgcn& cell)
    : parameters_(cell.parameters()) {
  Table table(attribute, cell, cell.name(), pieces_);
  for (int gate = 0; gate < 4; ++gate) {
    for (const auto& [source, channels] :
         {std::pair('x', cell.inputs()), std::pair('h', cell.outputs())}) {
      const std::string theirs = format("conv_{}_{}.", source, lstm_gates[gate]);
      const std::string ours = format("{}_{}.", source, "igfo"[gate]);
      table.same(theirs + "root", {ours + "root"});
      table.same(theirs + "comp", {ours + "mix"});
      table.same(theirs + "weight", {ours + "bases"},
                 {table.parameter(ours + "bases").dim(0), channels, cell.outputs()});
      table.same(theirs + "bias", {"bias", 4, {gate}}).spare = source == 'h';
    }
  }
}

PgtLayer::PgtLayer(const std::string& attribute, const DyGrEncoder& cell)
    : parameters_(cell.parameters()) {
  if (cell.messages() != Normalisation::mean_in && cell.messages() != Normalisation::none)
    throw Error(cell.name() +
                ": PGT's takes the mean or the sum of its messages. To share its weights, make "
                "this cell with Normalisation::mean_in or none");
  Table table(attribute, cell, cell.name(), pieces_);
  if (!table.has("rounds")) throw Error(cell.name() + ": PGT's has at least one round");
  const std::int64_t width = table.parameter("rounds").dim(1);
  table.same("conv_layer.weight", {"rounds"},
             {table.parameter("rounds").dim(0) / width, width, width});
  for (const auto& [theirs, ours] :
       {std::pair("ih", "from_messages"), std::pair("hh", "from_nodes")}) {
    table.transposed(format("conv_layer.rnn.weight_{}", theirs), {format("{}.weight", ours)});
    table.same(format("conv_layer.rnn.bias_{}", theirs), {format("{}.bias", ours)});
  }
  table.lstm("recurrent_layer", "lstm");
}

PgtLayer::PgtLayer(const std::string& attribute, const MpnnLstm& cell)
    : parameters_(cell.parameters()) {
  if (cell.normalisation() != Normalisation::pgt_gcn) {
    throw Error(
        cell.name() +
        ": PGT scales a directed graph in another way. To share its weights, make this cell "
        "with Normalisation::pgt_gcn, which is the same on a symmetric graph");
  }
  Table table(attribute, cell, cell.name(), pieces_);
  for (const int k : {1, 2}) {
    table.transposed(format("_convolution_{}.lin.weight", k), {format("gcn_{}.weight", k)});
    table.same(format("_convolution_{}.bias", k), {format("gcn_{}.bias", k)});
    for (const auto& [theirs, ours] :
         {std::pair("weight", "scale"), std::pair("bias", "shift"),
          std::pair("running_mean", "mean"), std::pair("running_var", "variance")})
      table.same(format("_batch_norm_{}.{}", k, theirs), {format("norm_{}.{}", k, ours)});
    table.unused(format("_batch_norm_{}.num_batches_tracked", k));
    table.lstm(format("_recurrent_{}", k), format("lstm_{}", k));
  }
}

PgtLayer::PgtLayer(const std::string& attribute, const Agcrn& cell, const std::string& embeddings)
    : parameters_(cell.parameters()) {
  Table table(attribute, cell, cell.name(), pieces_);
  const std::int64_t depth = table.parameter("gates.bias").dim(0);
  const std::int64_t hidden = cell.outputs();
  const std::int64_t channels = cell.inputs() + hidden;
  const std::int64_t terms = table.parameter("candidate.weight").dim(1) / channels / hidden;
  if (terms < 2) throw Error(cell.name() + ": PGT's computes something else with K = 1");
  // Its two gates are in the other order.
  WeightPart swapped{"gates.weight", 2 * terms * channels, {}};
  for (std::int64_t block = 0; block < swapped.blocks; ++block) swapped.taken.push_back(block ^ 1);
  table.same("_gate.weights_pool", swapped, {depth, terms, channels, 2 * hidden});
  table.same("_gate.bias_pool", {"gates.bias", 2, {1, 0}});
  table.same("_update.weights_pool", {"candidate.weight"}, {depth, terms, channels, hidden});
  table.same("_update.bias_pool", {"candidate.bias"});
  // Each shard holds only its own nodes' rows.
  const Parameter& nodes = parameters_[0];
  Piece& all = pieces_.emplace_back(Piece{embeddings, {nodes.rows->total, depth}, nodes.name});
  for (std::int64_t i = 0; i < nodes.rows->total * depth; ++i) all.elements.push_back(i);
}

}  // namespace halograph
