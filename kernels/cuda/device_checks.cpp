#include "cuda/device_checks.hpp"

namespace halograph::kernels::cuda {
namespace {

class DeviceCheck {
 public:
  explicit DeviceCheck(int gpu) : gpu_(gpu) {}

  void require(int found, const char* what) const {
    if (found == gpu_) return;
    throw Error("an op for cuda:" + std::to_string(gpu_) + " has " + what + " of " +
                (found < 0 ? "the host" : "cuda:" + std::to_string(found)));
  }

  void operator()(const Map& op) const { all(op.in[0], op.in[1], op.in[2], op.out); }
  void operator()(const MapGradient& op) const {
    all(op.in[0], op.in[1], op.in[2], op.upstream, op.out[0], op.out[1], op.out[2]);
  }
  void operator()(const SwapAxes& op) const { all(op.in, op.out); }
  void operator()(const Gemm& op) const { all(op.a, op.b, op.out, op.bias); }
  void operator()(const ManyGemms& op) const {
    if (op.count > 0) (*this)(op.first);
  }
  void operator()(const Repeat& op) const { all(op.in, op.out); }
  void operator()(const Fold& op) const { all(op.in, op.out); }
  void operator()(const SampledProduct& op) const {
    all(op.pattern, op.row_of, op.left, op.right, op.out);
  }
  void operator()(const RowMaximum& op) const { all(op.slots, op.in, op.out); }
  void operator()(const TopRows& op) const { all(op.in, op.starts, op.top, op.d_in); }
  void operator()(const Coin& op) const { all(op.out, op.step); }
  void operator()(const JoinTiles& op) const { all(op.segments[0].tiles, op.out); }
  void operator()(const ColumnSum& op) const { all(op.in, op.out); }
  void operator()(const MaskedLoss& op) const { all(op.residuals, op.totals); }
  void operator()(const MaskedLossGradient& op) const { all(op.residuals, op.upstream, op.out); }
  void operator()(const SparseProduct& op) const { all(op.matrix, op.in, op.out, op.addend); }
  void operator()(const PackHalo& op) const { all(op.nodes, op.in, op.out); }
  void operator()(const UnpackHalo& op) const { all(op.slots, op.in, op.out); }
  void operator()(const BuildCsr& op) const { all(op.row_of, op.columns, op.weights, op.offsets); }
  void operator()(const ConcatCsr& op) const {
    all(op.segments, op.offsets, op.columns, op.weights, op.row_ids, op.row_map, op.column_map);
  }
  void operator()(const FrameWindows& op) const {
    if (op.rows > 0) all(op.batch, op.frames, op.values, op.mask, op.weights, op.sizes, op.ahead);
  }
  void operator()(const GatherWindows& op) const {
    if (op.rows > 0) all(op.batch, op.frames, op.out);
  }
  void operator()(const Dropout& op) const { all(op.in, op.out, op.step, op.node_keys); }
  void operator()(const Increment& op) const { all(op.counter); }
  void operator()(const Update& op) const {
    all(op.slots, op.gradients, op.first_moments, op.second_moments, op.averages, op.learning_rate,
        op.squared_norm, op.step);
  }
  void operator()(const StackTerms& op) const { all(op.terms, op.stacked); }
  void operator()(const TileHop& op) const {
    all(op.rows, op.terms[0], op.terms[1], op.out[0], op.out[1]);
  }
  void operator()(const PackGates& op) const {
    all(op.input_weight, op.state_weight, op.bias, op.packed);
  }
  void operator()(const GateStage& op) const {
    all(op.rows, op.inputs, op.addend, op.packed, op.arrays, op.parts);
    for (const TileTerm& term : op.terms) one(term);
  }
  void operator()(const CellMap& op) const { all(op.arrays, op.d_addend); }
  void operator()(const SumGateParts& op) const {
    all(op.parts, op.input_weight, op.state_weight, op.bias);
  }

 private:
  template <class... Operands>
  void all(const Operands&... operands) const {
    (one(operands), ...);
  }
  void one(const void* memory) const {
    if (memory == nullptr) return;
    cudaPointerAttributes found{};
    check(cudaPointerGetAttributes(&found, memory), "looking up an address");
    require(found.type == cudaMemoryTypeDevice ? found.device : -1, "memory");
  }
  void one(const View& view) const { one(view.size() == 0 ? nullptr : view.data); }
  void one(const Destination& to) const { one(to.view); }
  void one(const Residuals& r) const { all(r.prediction, r.target, r.mask); }
  void one(const Csr& csr) const {
    all(csr.offsets, csr.columns, csr.weights, csr.row_ids, csr.long_rows);
  }
  void one(const WindowBatch& batch) const {
    const StoredSeries& s = batch.series;
    all(s.values, s.marks, s.changes, s.scales, s.times, batch.places);
  }
  void one(const TileRows& rows) const { all(rows.tiles, rows.chosen); }
  void one(const TileTerm& term) const {
    all(term.source, term.matrix, term.received, term.addend);
  }
  void one(const CellArrays& a) const {
    all(a.before, a.presence, a.after, a.stored_before, a.stored_after, a.carried, a.d_after,
        a.d_before, a.earlier_before, a.earlier_update, a.earlier_candidate);
    for (const std::byte* gate : a.gates) one(gate);
    const MemoryArrays& m = a.memory;
    all(m.before, m.after, m.d_after, m.d_before, m.peepholes, m.d_peepholes);
  }

  int gpu_;
};

}  // namespace

void require_on_device(int gpu, const Op& op,
                       [[maybe_unused]] std::initializer_list<cudaStream_t> streams) {
  const DeviceCheck checker(gpu);
  int device = -1;
  check(cudaGetDevice(&device), "reading the current device");
  checker.require(device, "the current device");
#if CUDART_VERSION >= 12080
  for (cudaStream_t stream : streams) {
    cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    check(cudaStreamIsCapturing(stream, &capture), "looking up a stream");
    if (capture != cudaStreamCaptureStatusNone) continue;
    check(cudaStreamGetDevice(stream, &device), "looking up a stream");
    checker.require(device, "a stream");
  }
#endif
  std::visit(checker, op);
}

}  // namespace halograph::kernels::cuda
