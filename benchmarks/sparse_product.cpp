// The sparse product beside each of cuSPARSE's algorithms, called directly and preprocessed, on the
// same matrix in the same node order. The L2 cache is flushed before each product.
//
//     halograph-bench-sparse [Google Benchmark's options] [GRAPH FILE]...

#include <benchmark/benchmark.h>
#include <cuda_runtime_api.h>
#include <cusparse.h>
#include <fmt/format.h>

#include <halograph/core/op.hpp>
#include <halograph/graph/shard_matrix.hpp>
#include <halograph/parallel/lone_rank.hpp>
#include <halograph/parallel/sparse_block.hpp>

#include "workloads.hpp"

namespace halograph::bench {
namespace {

template <class Status>
void check(Status status) {
  if (status != Status{})
    throw Error(fmt::format("a CUDA or cuSPARSE call gave status {}", static_cast<int>(status)));
}

template <class Handle, class Status>
std::shared_ptr<std::remove_pointer_t<Handle>> own(Handle handle, Status (*destroy)(Handle)) {
  return {handle, destroy};
}

class Bench {
 public:
  Bench()
      : backend_(kernels::make_backend({Device{0}})),
        ctx_(make_lone_rank(backend_, {})),
        stream_(static_cast<cudaStream_t>(backend_->native(kernels::Stream::compute))),
        flush_(Tensor::zeros(*ctx_, {64 << 20})) {}

  void add(const std::string& name, const Snapshot& graph,
           const std::vector<std::int64_t>& widths) {
    const Placement placement(*ctx_, {graph});
    const ShardMatrix on_host{.snapshot = graph,
                              .partition = placement.partition(),
                              .normalisation = Normalisation::walk_in};
    const std::vector<CsrRoom> rooms = on_host.rooms(sizeof(float));
    const Slab slab(*ctx_, rooms[ShardMatrix::local].bytes());
    const SparseBlock matrix(slab, on_host.build(rooms, slab.host())[ShardMatrix::local]);
    slab.upload();
    const std::map<std::string, std::optional<cusparseSpMMAlg_t>> ways = {
        {"halograph", std::nullopt},
        {"cusparse1", CUSPARSE_SPMM_CSR_ALG1},
        {"cusparse2", CUSPARSE_SPMM_CSR_ALG2},
        {"cusparse3", CUSPARSE_SPMM_CSR_ALG3}};
    for (const std::int64_t width : widths) {
      for (const auto& way : ways) {
        const auto run = [this, matrix, width, way](benchmark::State& state) {
          time(state, matrix.csr(), width, way.second);
        };
        benchmark::RegisterBenchmark(fmt::format("{}/{}/{}", name, width, way.first).c_str(), run)
            ->UseManualTime()
            ->Iterations(10)
            ->Unit(benchmark::kMicrosecond);
      }
    }
  }

 private:
  void time(benchmark::State& state, const kernels::Csr& matrix, std::int64_t width,
            std::optional<cusparseSpMMAlg_t> algorithm) {
    const Tensor row = Tensor::from(*ctx_, {width}, normal_values(width, random_));
    const Tensor in = Tensor::empty(*ctx_, {matrix.rows, width});
    const Tensor out = Tensor::empty(*ctx_, in.shape());
    ctx_->run(kernels::copy(row.view().repeated(matrix.rows), {in.view()}));
    const kernels::SparseProduct op{matrix, 1, in.view(), {out.view()}};
    const std::function<void()> multiply =
        algorithm ? plan(op, *algorithm) : [&] { ctx_->run(op); };

    std::array<std::shared_ptr<CUevent_st>, 2> events;
    for (auto& event : events) {
      cudaEvent_t made = nullptr;
      check(cudaEventCreate(&made));
      event = own(made, cudaEventDestroy);
    }
    multiply();
    while (state.KeepRunning()) {
      // Reading leaves no dirty lines for the product to write back. It also hides the launch.
      std::ignore = sum(flush_);
      check(cudaEventRecord(events[0].get(), stream_));
      multiply();
      check(cudaEventRecord(events[1].get(), stream_));
      ctx_->synchronize();
      float milliseconds = 0;
      check(cudaEventElapsedTime(&milliseconds, events[0].get(), events[1].get()));
      state.SetIterationTime(milliseconds / 1e3);
    }
  }

  std::function<void()> plan(const kernels::SparseProduct& op, cusparseSpMMAlg_t algorithm) {
    cusparseHandle_t library = nullptr;
    check(cusparseCreate(&library));
    const auto handle = own(library, cusparseDestroy);
    check(cusparseSetStream(library, stream_));
    const kernels::Csr& csr = op.matrix;
    cusparseConstSpMatDescr_t matrix = nullptr;
    check(cusparseCreateConstCsr(&matrix, csr.rows, csr.rows, csr.entries, csr.offsets, csr.columns,
                                 csr.weights, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I,
                                 CUSPARSE_INDEX_BASE_ZERO, CUDA_R_32F));
    const auto dense = [](const kernels::View& view) {
      cusparseDnMatDescr_t made = nullptr;
      check(cusparseCreateDnMat(&made, view.rows, view.cols, view.stride, view.data, CUDA_R_32F,
                                CUSPARSE_ORDER_ROW));
      return std::shared_ptr<cusparseDnMatDescr>(made, cusparseDestroyDnMat);
    };
    const auto call = [handle, a = own(matrix, cusparseDestroySpMat), b = dense(op.in),
                       c = dense(op.out.view), algorithm](const auto& function, auto* last) {
      const float one = 1;
      const float zero = 0;
      check(function(handle.get(), CUSPARSE_OPERATION_NON_TRANSPOSE,
                     CUSPARSE_OPERATION_NON_TRANSPOSE, &one, a.get(), b.get(), &zero, c.get(),
                     CUDA_R_32F, algorithm, last));
    };
    std::size_t bytes = 0;
    call(cusparseSpMM_bufferSize, &bytes);
    const Buffer workspace(*ctx_, bytes + 1);
    call(cusparseSpMM_preprocess, workspace.data());
    return [call, workspace] { call(cusparseSpMM, workspace.data()); };
  }

  std::shared_ptr<kernels::Backend> backend_;
  std::unique_ptr<Context> ctx_;
  cudaStream_t stream_;
  Tensor flush_;
  std::mt19937_64 random_;
};

}  // namespace
}  // namespace halograph::bench

int main(int count, char** words) try {
  using namespace halograph;
  benchmark::Initialize(&count, words);
  bench::Bench bench;
  std::mt19937_64 random(0);
  for (const bench::Workload& work : bench::workloads()) {
    if (work.ragged) continue;
    bench.add(work.name, bench::random_graph(work.nodes, work.degree, random),
              {std::int64_t{work.batch} * work.hidden});
  }
  for (const std::filesystem::path path : std::span(words + 1, words + count)) {
    Notes notes;
    bench.add(path.stem().stem(), prepare({.edges = path}, notes).sequences[0].graphs[0],
              {16, 33, 64, 127, 256, 1023, 4096});
  }
  benchmark::RunSpecifiedBenchmarks();
  benchmark::ClearRegisteredBenchmarks();
} catch (const std::exception& failure) {
  fmt::print(stderr, "halograph-bench-sparse: {}\n", failure.what());
  return 1;
}
