#include <algorithm>

#include "cuda/launchers.hpp"
#include "fused/finish.cuh"
#include "fused/weight_feed.cuh"

// A block finds up to four panels of a product, with all of a chunk's gates among them. Each of its
// first `warps` warps works through its own tasks, and has the sums in registers.
namespace halograph::kernels::cuda {
namespace {

enum class Form {
  general,
  simple,  ///< A narrow cell's forward stage, whose weights fit.
  light,   ///< The same for at most two panels, where it gathers no pairs.
};

/// More warps hide more of each other's waits, but most forms need the registers.
constexpr int most_warps(int chunk, Form form) {
  return chunk > 32 && form != Form::light ? 8 : 12;
}

/// Copies 32 channels of the inputs to the operand's last columns.
template <class Task>
__device__ void keep_inputs(const TileProduct& op, const Task& task,
                            const typename Task::Inputs& inputs, int first) {
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    const auto at = task.row(i % 2);
    const int channel = first + i / 2 * 8 + 2 * lane_t();
    auto* to = op.operand.row<typename Task::Stored>(at.row) + op.operand.cols - op.shape.inputs;
    if (at.inside && channel < op.shape.inputs)
      store_run<2>(to + channel, inputs.at[i / 2] + i % 2 * 2);
  }
}

/// Whether it is a narrow cell's forward stage, whose weights fit.
bool is_simple(const TileProduct& op, const FeedPlan& plan) {
  return op.shape.is_narrow() && !runs_backward(op.stage) && plan.buffers == 0 &&
         op.operand.data == nullptr && op.inputs != nullptr && op.terms.each[0].matrix == nullptr;
}

/// `blockIdx.x` chooses the panels, and `blockIdx.y` the tasks.
template <class Arithmetic, int Chunk, int Panels, Form How>
__global__ __launch_bounds__(32 * most_warps(Chunk, How),
                             1) void product_kernel(const __grid_constant__ TileProduct op,
                                                    const __grid_constant__ FeedPlan plan) {
  constexpr bool simple = How != Form::general;
  constexpr bool pairs = Panels < 4 && How != Form::light;
  constexpr int most_depth = deepest<Arithmetic, Chunk>;
  constexpr int depth = Panels < 4 && (How == Form::simple || most_depth == 4) ? most_depth : 2;
  using Task = TileTask<Arithmetic, Chunk, !simple, depth, pairs>;
  using Rows = typename Task::Rows;
  const TileRows& rows = op.terms.rows;
  const TileTerm* terms = op.terms.each.data();
  const std::uint32_t tasks = rows.count * rows.batch;
  const std::uint32_t step = gridDim.y * plan.warps;
  const auto index_at = [&](std::uint32_t first) {
    return warp() < plan.warps ? first + warp() : tasks;
  };
  std::uint32_t first = blockIdx.y * plan.warps;
  const int fetched = max(op.terms.count, 1);
  __shared__ TaskTiles tiles[2][most_warps(Chunk, How)];
  Task::fetch(tiles[0][warp()], rows, index_at(first), terms, fetched);
  WeightFeed<Rows, Panels, simple> weights(op, plan, groups_for(tasks - first, step));
  await_previous_kernel();
  const int leader = warp() / group_warps * group_warps;
  if (leader >= plan.warps) return;

  const bool keeps = !simple && op.operand.data != nullptr && blockIdx.x == 0;
  const int channels = simple ? Chunk : (op.transposed ? op.shape.channels : op.shape.hidden);
  const int own_chunks = Panels / plan.gates;
  const int first_chunk = simple ? 0 : blockIdx.x * own_chunks;
  const auto last_with = [&](int k) { return pairs ? Task::last_with(op.terms, k) : k; };
  constexpr int first_term = simple ? 1 : 0;
  for (int turn = 0; first + (weights.streams() ? 0 : leader) < tasks; first += step, turn ^= 1) {
    Task task(tiles[turn][warp()], rows, index_at(first));
    Task::fetch(tiles[turn ^ 1][warp()], rows, index_at(first + step), terms, fetched);
    auto inputs =
        plan.input_slabs > 0 ? task.inputs(op.inputs, op.shape.inputs, 0) : typename Task::Inputs{};
    int2 sources =
        op.terms.count > first_term ? task.sources(terms, last_with(first_term)) : int2{};
    const Rows own = simple && op.terms.count > 0 ? task.own_rows(terms[0].source) : Rows{};
    Rows sums[Panels] = {};
    if (op.addend.data != nullptr) {
#pragma unroll
      for (int i = 0; i < 2 * Panels; ++i) {
        const auto [gate, chunk] = weights.place_of(i / 2);
        const auto at = task.row(i % 2, op.shape.hidden, chunk);
        sums[i / 2].set(
            i % 2,
            at.in_rows(op.addend.stride, gate * op.shape.hidden).load(op.addend.row<float>(0)));
      }
    }

    weights.begin_task();
    for (int i = 0; i < plan.input_slabs; i += 2) {
      if (i > 0) inputs = task.inputs(op.inputs, op.shape.inputs, 16 * i);
      if (keeps) keep_inputs(op, task, inputs, 16 * i);
      weights.template multiply<1>(sums, inputs.at);
      if (i + 1 < plan.input_slabs) weights.template multiply<1>(sums, inputs.at + 2);
    }
    const auto multiply = [&](const Rows& term, int k) {
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        if (keeps) {
          task.row(half)
              .in_rows(op.operand.stride, k * op.terms.channels)
              .store(op.operand.data, term.get(half));
        }
      }
      weights.template multiply<Rows::slabs>(sums, term.at);
    };
    if (simple && op.terms.count > 0) multiply(own, 0);
    for (int chunk = 0; chunk < (simple ? 1 : plan.chunks); ++chunk) {
      const int gate = op.transposed ? chunk / plan.gate_chunks : 0;
      if (!simple)
        task.take_chunk(op.terms.channels,
                        gate * op.shape.hidden + (chunk - gate * plan.gate_chunks) * Chunk);
#pragma unroll 1
      for (int k = first_term; k < op.terms.count;) {
        const int last = last_with(k);
        const int2 following =
            task.sources(terms, last_with(last + 1 < op.terms.count ? last + 1 : 0));
        Rows before;
        const Rows term = task.term(terms, last, sources, k < last, before);
        sources = following;
        if (k < last) multiply(before, k);
        multiply(term, last);
        k = last + 1;
      }
    }
    using enum Stage;
    if constexpr (simple && Panels == 1) {
      finish<1, gru_blend>(op, task, sums, channels, first_chunk);
    } else if constexpr (simple && Panels == 2) {
      finish<1, gru_gates, gru_start>(op, task, sums, channels, first_chunk);
    } else if constexpr (simple) {
      finish<1, lstm>(op, task, sums, channels, first_chunk);
    } else {
      finish_any<Panels>(op, task, sums, channels, first_chunk);
    }
  }
  finish_copies_to_shared();
}

template <class Arithmetic, int Chunk>
void launch_product(const TileProduct& op, Queue queue) {
  const std::int64_t tasks = task_count(op.terms.rows);
  const int multiprocessors = queue.kernels.multiprocessors();
  const int room = room_in(queue) - static_bytes;
  const int slab_bytes = Rows16<Arithmetic, Chunk>::slab_quads * sizeof(typename Arithmetic::Quad);
  const int gates = gate_count(op.stage);
  const int all_panels = gates * (op.transposed ? op.shape.term_chunks() : op.shape.gate_chunks());
  // Fewer panels repeat the hops, but spread a small op over more of the GPU.
  int panels = 4;
  while (panels > gates &&
         (all_panels <= panels / 2 || 2 * panels * slab_bytes * Chunk / 16 > room ||
          tasks * groups_for(all_panels, panels / 2) <= 4 * multiprocessors))
    panels /= 2;

  const int across = groups_for(all_panels, panels);
  const int most_down = std::max(multiprocessors / across, 1);
  const auto plan_for = [&](Form form) {
    const std::int64_t rounds = groups_for(tasks, most_down * most_warps(Chunk, form));
    return FeedPlan(op, groups_for(tasks, most_down * rounds), room / (panels * slab_bytes));
  };
  const auto launch_as = [&]<int Panels, Form How>() {
    const FeedPlan plan = plan_for(How);
    const dim3 blocks(across, std::min<std::int64_t>(most_down, groups_for(tasks, plan.warps)));
    launch_early<true>(product_kernel<Arithmetic, Chunk, Panels, How>, blocks,
                       32 * most_warps(Chunk, How), plan.held_slabs * panels * slab_bytes, queue,
                       op, plan);
  };
  const auto launch_with = [&]<int Panels>() {
    if (!is_simple(op, plan_for(Form::simple)))
      return launch_as.template operator()<Panels, Form::general>();
    if constexpr (Chunk > 32 && Panels < 4) {
      if (!op.terms.paired) return launch_as.template operator()<Panels, Form::light>();
    }
    launch_as.template operator()<Panels, Form::simple>();
  };
  if (panels == 1) launch_with.template operator()<1>();
  if (panels == 2) launch_with.template operator()<2>();
  if (panels == 4) launch_with.template operator()<4>();
}

}  // namespace

void launch(const TileProduct& op, Queue queue) {
  if (task_count(op.terms.rows) == 0) return;
  select_rows(op.terms.bf16, op.shape.chunk(),
              [&]<class A, int C>(Rows16<A, C>) { launch_product<A, C>(op, queue); });
}

}  // namespace halograph::kernels::cuda
