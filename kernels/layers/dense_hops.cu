#include "cuda/queued_call.hpp"
#include "layers/outer_sums.cuh"
#include "layers/packing.cuh"

// A block has the graph's weights in shared memory. Each of its *teams* takes one sample at a time
// through all hops, and each warp of a team has 32 nodes, in the order of places. Before a hop the
// warps *publish* their nodes' values to the team.
//
// The values follow Horner's rule: y = A u[0], with u[k] = x W[k] + A u[k + 1]. With g[0] for y's
// gradient and g[k + 1] = A' g[k], that of A is the sum of g[k] u[k]', and W[k]'s is x' g[k + 1].
namespace halograph::kernels {
namespace cuda {
namespace {

constexpr int most_hop_threads = 512;
constexpr int hop_chunks = DenseHops::widest / chunk;

/// A left operand's matrix as a right operand.
__device__ __forceinline__ uint4 as_right(uint4 left) {
  const auto turned = [](std::uint32_t word) {
    HALOGRAPH_FROM_AMPERE(asm("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(word));)
    return word;
  };
  return {turned(left.x), turned(left.y), turned(left.z), turned(left.w)};
}

constexpr int weight_blocks = hop_chunks * hop_chunks;
constexpr int sums_a_hop = weight_blocks * 64;

/// How a block is divided, and its shared memory in vectors: A, the hops' weights, and for each
/// team its warps' maxima, what they publish, and going backward x and W's gradient.
struct HopsPlan {
  HopsPlan(const DenseHops& op, bool backward, std::size_t shared_bytes)
      : warps(groups_for(static_cast<int>(op.links.nodes), 32)),
        links(static_cast<int>(op.links.size() / sizeof(uint4))),
        weights(static_cast<int>(op.hops * DenseHops::hop_bytes / sizeof(uint4))),
        published(2 * warps * hop_chunks * 32),
        team(8 + (backward ? 2 * published + op.hops * sums_a_hop : published)),
        teams(std::min({(static_cast<int>(shared_bytes / sizeof(uint4)) - links - weights) / team,
                        most_hop_threads / 32 / warps, 4})) {}

  int warps;  ///< Of a team.
  int links;
  int weights;
  int published;
  int team;
  int teams;
};

class HopsBlock {
 public:
  __device__ __forceinline__ HopsBlock(const DenseHops& op, const HopsPlan& plan, bool backward)
      : op_(op),
        plan_(plan),
        team_(warp() / plan.warps),
        warp_(warp() % plan.warps),
        tiles_(sixteens(static_cast<int>(op.links.nodes))) {
    const auto fetch = [](int to, const std::byte* from, int count) {
      for (int i = threadIdx.x; i < count; i += blockDim.x)
        begin_copy_to_shared(shared_memory() + to + i, reinterpret_cast<const uint4*>(from) + i);
    };
    // A was packed before the last kernel.
    fetch(0, op.links.packed + (backward ? op.links.size() : 0), plan.links);
    await_previous_kernel();
    fetch(plan.links, op.packed + (backward ? op.hops * DenseHops::hop_bytes : 0), plan.weights);
    prefetch(op.x, first_sample(), op.inputs);
    if (backward) prefetch(op.upstream, first_sample(), op.outputs);
    finish_copies_to_shared();
    __syncthreads();
  }

  __device__ __forceinline__ void values() const {
    for (int sample = first_sample(); sample < op_.batch; sample += all_teams()) {
      Nodes u;
      read(u, op_.x, sample, op_.inputs);
      prefetch(op_.x, sample + all_teams(), op_.inputs);
      Operands x;
      RowScales scales[2];
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        scales[i] = RowScales::of(u[i]);
#pragma unroll
        for (int m = 0; m < hop_chunks; ++m) x[i][m] = scales[i].halves(std::exchange(u[i][m], {}));
      }
      for (int k = op_.hops - 1; k >= 0; --k) {
        add_product(u, x, scales, k);
        Operands own;
        hop(u, publish(u, own, published(0), op_.saved, sample * op_.hops + k));
      }
      write(u, sample, op_.outputs);
    }
  }

  __device__ __forceinline__ void gradients(float* shares) const {
    auto* sums = reinterpret_cast<float4*>(published(2));
    for (int i = thread(); i < op_.hops * sums_a_hop; i += 32 * plan_.warps) sums[i] = {};
    for (int sample = first_sample(); sample < op_.batch; sample += all_teams()) {
      Nodes g, d_x;
      Operands own;
      read(d_x, op_.x, sample, op_.inputs);
      read(g, op_.upstream, sample, op_.outputs);
      prefetch(op_.x, sample + all_teams(), op_.inputs);
      prefetch(op_.upstream, sample + all_teams(), op_.outputs);
      const int of_x = publish(d_x, own, published(1), nullptr, 0);
      read(d_x, op_.out, sample, op_.accumulate != 0 ? op_.inputs : 0);
      for (int k = 0;; ++k) {
        const int of_g = publish(g, own, published(0), k < op_.hops ? op_.factors : nullptr,
                                 sample * op_.hops + k);
        if (k > 0) {
          add_product(d_x, own, {{of_g, of_g}, {of_g, of_g}}, k - 1);
          add_to_weight(sums + (k - 1) * sums_a_hop, of_x, of_g);
        }
        if (k == op_.hops) break;
        hop(g, of_g);
      }
      if (op_.out != nullptr) write(d_x, sample, op_.inputs);
    }
    meet();
    for (int i = warp_; i < op_.hops * sums_a_hop / 32; i += plan_.warps) {
      const int block = i / 2 % weight_blocks;
      const int row = block / hop_chunks * chunk + column_at(i % 2 * 8 + lane_g());
      const int col = block % hop_chunks * chunk + 4 * lane_t();
      const int first = (i / (2 * weight_blocks) * op_.inputs + row) * op_.outputs + col;
      if (row < op_.inputs && col < op_.outputs)
        reinterpret_cast<float4&>(shares[first_sample() * op_.d_weight.count + first]) =
            sums[32 * i + lane()];
    }
  }

 private:
  using Nodes = Piece[2][hop_chunks];
  using Operands = uint4[2][hop_chunks];

  [[nodiscard]] __device__ int thread() const { return 32 * warp_ + lane(); }
  [[nodiscard]] __device__ int first_sample() const { return team_ * gridDim.x + blockIdx.x; }
  [[nodiscard]] __device__ int all_teams() const { return plan_.teams * gridDim.x; }
  __device__ __forceinline__ void meet() const {
    asm volatile("bar.sync %0, %1;" ::"r"(1 + team_), "r"(32 * plan_.warps) : "memory");
  }

  [[nodiscard]] __device__ uint4* own_memory() const {
    return shared_memory() + plan_.links + plan_.weights + team_ * plan_.team;
  }
  /// `[tile, chunk, lane]`
  [[nodiscard]] __device__ uint4* published(int which) const {
    return own_memory() + 8 + which * plan_.published;
  }

  [[nodiscard]] __device__ __forceinline__ OwnRows rows_of(int i, int sample, int cols) const {
    OwnRows rows;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int node = (2 * warp_ + i) * chunk + column_at(8 * half + lane_g());
      rows.offsets[half] = (node * op_.batch + sample) * cols + 4 * lane_t();
      rows.inside[half] = node < static_cast<int>(op_.links.nodes);
    }
    return rows;
  }
  __device__ __forceinline__ void read(Nodes& to, const float* from, int sample, int cols) const {
#pragma unroll
    for (int j = 0; j < 2 * hop_chunks; ++j) {
      const int i = j / hop_chunks, m = j % hop_chunks;
      to[i][m].read(from + m * chunk, rows_of(i, sample, cols), cols - m * chunk);
    }
  }
  __device__ __forceinline__ void write(const Nodes& from, int sample, int cols) const {
#pragma unroll
    for (int j = 0; j < 2 * hop_chunks; ++j) {
      const int i = j / hop_chunks, m = j % hop_chunks;
      from[i][m].write(op_.out + m * chunk, rows_of(i, sample, cols), cols - m * chunk);
    }
  }
  /// A thread asks for one node's row.
  __device__ __forceinline__ void prefetch(const float* from, int sample, int cols) const {
    if (sample < op_.batch && thread() < op_.links.nodes)
      asm volatile("prefetch.global.L2 [%0];" ::"l"(from + (thread() * op_.batch + sample) * cols));
  }

  /// With a hop's weight, or going backward with its transpose.
  __device__ __forceinline__ void add_product(Nodes& sums, const Operands& left,
                                              const RowScales (&scales)[2], int index) const {
    const PackedMatrix weight{
        reinterpret_cast<std::byte*>(shared_memory() + plan_.links) + index * DenseHops::hop_bytes,
        hop_chunks};
    const float scale = weight.scale();
#pragma unroll
    for (int m = 0; m < hop_chunks; ++m) {
      Piece products[2];
#pragma unroll
      for (int k = 0; k < hop_chunks; ++k) {
        const uint4 right = weight.operand(k, m);
        products[0].add_product(left[0][k], right);
        products[1].add_product(left[1][k], right);
      }
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        sums[i][m].each([&](float& value, int half, int j) {
          value = fmaf(products[i].at[half][j], scales[i].undo(half, scale), value);
        });
      }
    }
  }

  /// Returns the exponent of their scale. Any `factors` get the transpose, as that term.
  __device__ __forceinline__ int publish(const Nodes& values, Operands& own, uint4* to,
                                         std::byte* factors, int term) const {
    float largest[2] = {};
#pragma unroll
    for (int j = 0; j < 2 * hop_chunks; ++j)
      RowScales::widen(largest, values[j / hop_chunks][j % hop_chunks]);
    int* room = reinterpret_cast<int*>(own_memory());
    const int of_warp = warp_maximum(__float_as_int(fmaxf(largest[0], largest[1])));
    if (lane() == 0) room[warp_] = of_warp;
    meet();
    const int exponent =
        exponent_for(__int_as_float(warp_maximum(lane() < plan_.warps ? room[lane()] : 0)));
#pragma unroll
    for (int j = 0; j < 2 * hop_chunks; ++j) {
      const int i = j / hop_chunks, m = j % hop_chunks;
      own[i][m] = RowScales{exponent, exponent}.halves(values[i][m]);
      const uint4 right = as_right(own[i][m]);
      to[(2 * warp_ * hop_chunks + j) * 32 + lane()] = right;
      if (factors == nullptr || 2 * warp_ + i >= tiles_) continue;
      const Factors saved = Factors{factors, tiles_}.from(term * hop_chunks + m);
      saved.write(2 * warp_ + i, other_side(right));
      if (i == 0 && thread() < chunk) saved.exponents()[thread()] = exponent;
    }
    meet();
    return exponent;
  }

  /// Of what was published last.
  __device__ __forceinline__ void hop(Nodes& heard, int exponent) const {
#pragma unroll
    for (int j = 0; j < 2 * hop_chunks; ++j) heard[j / hop_chunks][j % hop_chunks] = {};
    const PackedMatrix links{reinterpret_cast<std::byte*>(shared_memory()), 2 * plan_.warps};
    const float undo = power_of_two(exponent) * links.scale();
    const uint4* values = published(0) + lane();
#pragma unroll 2
    for (int k = 0; k < tiles_; ++k, values += 32 * hop_chunks) {
      const uint4 left[2] = {links.operand(k, 2 * warp_), links.operand(k, 2 * warp_ + 1)};
#pragma unroll
      for (int m = 0; m < hop_chunks; ++m) {
        const uint4 right = values[32 * m];
        heard[0][m].add_product(left[0], right);
        heard[1][m].add_product(left[1], right);
      }
    }
#pragma unroll
    for (int j = 0; j < 2 * hop_chunks; ++j)
      heard[j / hop_chunks][j % hop_chunks].each([&](float& value, int, int) { value *= undo; });
  }

  /// Adds x' g, of which a warp takes one block at a time.
  __device__ __forceinline__ void add_to_weight(float4* sums, int of_x, int of_g) const {
    for (int block = warp_; block < weight_blocks; block += plan_.warps) {
      const uint4* x = published(1) + block / hop_chunks * 32 + lane();
      const uint4* g = published(0) + block % hop_chunks * 32 + lane();
      Piece product;
#pragma unroll 2
      for (int k = 0; k < tiles_; ++k)
        product.add_product(other_side(x[k * hop_chunks * 32]), g[k * hop_chunks * 32]);
      Floats<4>* own = reinterpret_cast<Floats<4>*>(sums) + 64 * block + lane();
      Floats<4> both[2] = {own[0], own[32]};
      product.each([&](float value, int half, int i) {
        both[half].at[i] = fmaf(value * power_of_two(of_x), power_of_two(of_g), both[half].at[i]);
      });
      own[0] = both[0], own[32] = both[1];
    }
  }

  const DenseHops& op_;
  const HopsPlan& plan_;
  int team_;
  int warp_;   ///< In the team.
  int tiles_;  ///< Of 16 nodes.
};

__global__ void __launch_bounds__(most_hop_threads, 1)
    hop_values_kernel(const __grid_constant__ DenseHops op, const __grid_constant__ HopsPlan plan) {
  HALOGRAPH_FROM_AMPERE(HopsBlock(op, plan, false).values();)
}

__global__ void __launch_bounds__(most_hop_threads, 1)
    hop_gradients_kernel(const __grid_constant__ DenseHops op,
                         const __grid_constant__ HopsPlan plan, float* shares) {
  HALOGRAPH_FROM_AMPERE(HopsBlock(op, plan, true).gradients(shares);)
}

}  // namespace
}  // namespace cuda

void PackLinks::launch(const KernelCall& call) {
  const auto op = op_of<PackLinks>(call);
  const int nodes = static_cast<int>(op.nodes);
  const auto packing = [&](bool transposed, std::byte* to) {
    return cuda::Packing{op.weights,
                         nullptr,
                         nodes,
                         nodes,
                         transposed,
                         sixteens(nodes),
                         {to, 2 * groups_for(nodes, 32)},
                         true};
  };
  cuda::pack(std::array{packing(true, op.packed), packing(false, op.packed + op.size())},
             cuda::queued(call).queue);
}

bool DenseHops::fits(int gpu) const {
  const std::size_t room = cuda::KernelLimits(gpu, false).shared_bytes();
  return links.nodes <= cuda::most_hop_threads && hops <= most_hops && inputs % 4 == 0 &&
         outputs % 4 == 0 && std::max(inputs, outputs) <= widest && runs_chains(gpu) &&
         cuda::HopsPlan(*this, true, room).teams > 0;
}

void DenseHops::launch(const KernelCall& call) {
  using namespace cuda;
  const auto op = op_of<DenseHops>(call);
  const Queue queue = queued(call).queue;
  const int nodes = static_cast<int>(op.links.nodes);
  const HopsPlan plan(op, op.upstream != nullptr, queue.kernels.shared_bytes());
  const int blocks = std::min(op.batch, usual_processors);
  const int threads = 32 * plan.warps * plan.teams;
  const std::size_t bytes = sizeof(uint4) * (plan.links + plan.weights + plan.teams * plan.team);
  if (op.upstream == nullptr) {
    std::vector<Packing> packings;
    for (int i = 0; i < 2 * op.hops; ++i) {
      packings.push_back({op.weight + i % op.hops * op.inputs * op.outputs,
                          nullptr,
                          op.inputs,
                          op.outputs,
                          i >= op.hops,
                          hop_chunks,
                          {op.packed + i * hop_bytes, hop_chunks}});
    }
    pack(packings, queue);
    return launch_early(hop_values_kernel, blocks, threads, bytes, queue, op, plan);
  }
  float* shares = room_for_shares({&op.d_weight, 1}, blocks * plan.teams, queue);
  launch_early(hop_gradients_kernel, blocks, threads, bytes, queue, op, plan, shares);
  add_shares(shares, blocks * plan.teams, {&op.d_weight, 1}, queue);
  if (op.saved == nullptr) return;
  const OuterSum sum{{op.factors, sixteens(nodes)},
                     {op.saved, sixteens(nodes)},
                     op.d_links.count / nodes,
                     op.d_links};
  add_outer_sums({&sum, 1}, op.batch * op.hops * hop_chunks, queue);
}

}  // namespace halograph::kernels
