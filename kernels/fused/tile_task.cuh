#pragma once

#include "fused/fragments.cuh"

namespace halograph::kernels::cuda {

inline std::int64_t task_count(const TileRows& rows) {
  return std::int64_t{rows.count} * rows.batch;
}

/// The shared memory that a block may take. Past this the L1 cache, which shares it, shrinks too
/// much.
inline std::size_t room_in(Queue queue) {
  return std::min<std::size_t>(195 << 10, queue.kernels.shared_bytes());
}

/// Room in shared memory for a task's tile of each term's matrix. They are read now and then, and
/// registers are scarce.
using TaskTiles = Tile[most_terms];
/// Two of those for each of a block's warps, and its barriers.
constexpr std::size_t static_bytes = 25 * sizeof(TaskTiles);

/// The most blocks of sources that a task can have in flight beside a pair of terms. A register
/// that spills costs more than a deeper gather gains, since the gather evicts it from the L1 cache.
template <class Arithmetic, int Hidden>
constexpr int deepest = Hidden * sizeof(typename Arithmetic::Stored) > 128 ? 3 : 4;

/// A warp's share of an op: one sample of one tile. Neighbouring warps take neighbouring tiles, and
/// so find many of their sources in the L1 cache.
/// It takes a chunk of `Hidden` channels at a time, and only if it is `Ragged` may a row end within
/// one. It has the loads of `Depth` blocks of sources in flight at once. Only one that takes
/// `Pairs` has the registers to gather two terms together.
template <class Arithmetic, int Hidden, bool Ragged, int Depth, bool Pairs = false>
class TileTask {
 public:
  using Rows = Rows16<Arithmetic, Hidden>;
  using Stored = typename Rows::Stored;
  using Row = typename Rows::template Row<!Ragged>;

  /// Starts to copy a task's tiles. A task past the last gets the first one's.
  __device__ static void fetch(TaskTiles& to, const TileRows& all, std::uint32_t task,
                               const TileTerm* terms, int count) {
    int tile = task / all.count < all.batch ? task % all.count : 0;
    if (all.chosen != nullptr) tile = __ldg(all.chosen + tile);
    const Tile* matrix = all.tiles;
#pragma unroll
    for (int k = 0; k < most_terms; ++k) {
      if (k < count && k == lane() / 2 && terms[k].matrix != nullptr) matrix = terms[k].matrix;
    }
    if (lane() >= 2 * count || all.tiles == nullptr) return;
    begin_copy_to_shared(reinterpret_cast<uint4*>(to) + lane(),
                         reinterpret_cast<const uint4*>(matrix + tile) + lane() % 2);
  }

  /// Waits for `fetch`, and for the warp to be done with its last task. One past the end has no
  /// rows.
  __device__ TileTask(const TaskTiles& tiles, const TileRows& all, std::uint32_t task)
      : tiles_(tiles), all_(all), sample_(task / all.count) {
    finish_copies_to_shared();
    __syncwarp();
    first_row_ = all.tiles == nullptr ? task % all.count * tile_rows : tiles[0].first_row;
    rows_ = all.tiles == nullptr ? min(tile_rows, all.owned - first_row_) : tiles[0].rows;
    if (sample_ >= all.batch) rows_ = sample_ = 0;
    first_row_ = __shfl_sync(~0U, first_row_, 0);
    rows_ = __shfl_sync(~0U, rows_, 0);
  }

  /// Its terms are now of the chunk from `column` on, in rows of `channels`. What lies past a row's
  /// end has no meaning, but is finite if the row is.
  __device__ void take_chunk(int channels, int column) {
    channels_ = channels;
    column_ = column;
  }

  __device__ bool empty() const { return rows_ == 0; }

  /// One of the thread's two rows of a term.
  __device__ Row row(int half) const { return row_from(half, channels_, column_); }
  /// A chunk of it, in an array of other rows.
  __device__ Row row(int half, int channels, int chunk) const {
    return row_from(half, channels, chunk * Hidden);
  }

  __device__ Rows own_rows(const std::byte* array) const {
    Rows both;
#pragma unroll
    for (int half = 0; half < 2; ++half) both.set(half, row(half).load(array));
    return both;
  }

  /// Makes a fragment's missing rows 0, for a sum over rows.
  __device__ void clear_missing(Fragment& fragment) const {
#pragma unroll
    for (int i = 0; i < 4; ++i) fragment[i] = row(i / 2).inside ? fragment[i] : 0;
  }

  /// 32 channels of the inputs, in order. Those past the last repeat it: their weights are 0.
  /// If it is `Ragged`, no inputs stand for ones.
  struct Inputs {
    Fragment at[4];
  };
  __device__ Inputs inputs(const float* all, int channels, int first) const {
    Inputs loaded;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const auto* from =
          reinterpret_cast<const float2*>(all + offset(row(half).node, channels)) + lane_t();
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        float2 pair = {1, 1};
        if (!Ragged || all != nullptr)
          pair = from[static_cast<unsigned>(min(first + 8 * j, channels - 8)) / 2];
        loaded.at[j][2 * half] = pair.x;
        loaded.at[j][2 * half + 1] = pair.y;
      }
    }
    return loaded;
  }

  /// The sources of eight blocks of term k: lane 4b + p has sources 2p and 2p + 1 of block b.
  __device__ int2 sources(const TileTerm* terms, int k, int first_block = 0) const {
    const Tile& tile = tiles_[k];
    const int index = 4 * first_block + fresh_lane();
    const bool wanted = terms[k].matrix != nullptr && index < 4 * tile.block_count;
    return wanted ? __ldg(reinterpret_cast<const int2*>(tile.sources) + index) : int2{};
  }

  /// Term k, or the next if it is found together with that.
  __device__ static int last_with(const Terms& all, int k) {
    const bool gathers = all.each[k].matrix != nullptr;
    return k + 1 < all.count && (gathers ? Pairs && all.paired : k > 0 && !all.paired) ? k + 1 : k;
  }

  /// `first_sources` is `sources(terms, k)`, which the caller asks for some work earlier. With
  /// `two`, `before` gets the term before, which `last_with` must allow.
  __device__ Rows term(const TileTerm* terms, int k, int2 first_sources, bool two,
                       Rows& before) const {
    const TileTerm& term = terms[k];
    const bool pair = Pairs && two && terms[k - 1].matrix != nullptr;
    if (Pairs) before = {};
    Rows sum;
    if (term.matrix == nullptr) {
      sum = own_rows(term.source);
    } else {
      sum = gather(terms, k, first_sources, pair, before);
      const float scale = (term.addend == nullptr ? 1 : 2) * Arithmetic::regain / half_weight_scale;
      sum.scale(scale);
      if (Pairs) before.scale(scale);
    }
    if (term.addend != nullptr) {
      const Rows addend = own_rows(term.addend);
#pragma unroll
      for (int i = 0; i < 4 * Rows::fragments; ++i) sum.at[i / 4][i % 4] -= addend.at[i / 4][i % 4];
    }
    if (!pair) before = two ? own_rows(terms[k - 1].source) : Rows{};
    return sum;
  }

 private:
  static constexpr int groups = Hidden / 8 / Rows::width;
  /// A thread needs its channels of sources 2t and 2t + 1, and loads in that pattern meet four-way
  /// bank conflicts in the L1 cache. So wide rows are loaded a cache line to eight neighbouring
  /// threads, and then shuffled.
  static constexpr bool shuffles = Hidden > 32;
  /// In bfloat16 one product takes two blocks.
  static constexpr int together = 4 / sizeof(Stored);
  using Vector = Run<Stored, Rows::width>;

  struct Block {
    Vector rows[2][groups];
    uint2 weights[2];  ///< Of the term, and of the one before it.
  };

  /// A short tile's missing rows read its first one. A branch here would keep loads from
  /// overlapping.
  __device__ Row row_from(int half, int channels, int column) const {
    const int own = fresh_lane();
    const int index = own / 4 + 8 * half;
    const int node = first_row_ + (index < rows_ ? index : 0);
    return {offset(node, 1), node, index < rows_, channels, column + Rows::width * (own % 4)};
  }

  __device__ std::int64_t offset(std::int32_t node, int row_size) const {
    return (std::int64_t{node} * all_.batch + sample_) * row_size;
  }

  /// Gives each thread its channels of sources 2t and 2t + 1.
  __device__ static void deal(Block& block) {
#pragma unroll
    for (int i = 0; shuffles && i < 2 * groups; ++i) {
#pragma unroll
      for (std::uint32_t& word : block.rows[i % 2][i / 2].word) {
        word = __shfl_sync(~0U, word, 8 * lane_t() + Rows::channel(0, lane_g()) / Rows::width);
      }
    }
  }

  /// The weights are the left operand, and the sources' rows the right one. Of the `together`
  /// blocks, only the first `count` have weights for that term.
  __device__ static void add_blocks(Rows& sum, const Block* blocks, int which, int count) {
    [[maybe_unused]] std::uint32_t left[4];  // nvcc 12.1 overlooks its use.
#pragma unroll
    for (int i = 0; i < together; ++i) {
      const uint2 weights = i == 0 || i < count ? blocks[i].weights[which] : uint2{};
      const float2 low = widen_halves(weights.x);
      const float2 high = widen_halves(weights.y);
      if constexpr (together == 1) {
        left[0] = __float_as_uint(low.x);
        left[1] = __float_as_uint(low.y);
        left[2] = __float_as_uint(high.x);
        left[3] = __float_as_uint(high.y);
      } else {
        left[2 * i] = round_to_bf16(low.x, high.x);
        left[2 * i + 1] = round_to_bf16(low.y, high.y);
      }
    }
#pragma unroll
    for (int j = 0; j < Rows::fragments; ++j) {
      const auto right = [&](int i) {
        const int word = j % Rows::width / together;
        if (together == 1) return blocks->rows[i][j / Rows::width].word[word];
        const auto& rows = blocks[i % together].rows;
        return __byte_perm(rows[0][j / Rows::width].word[word], rows[1][j / Rows::width].word[word],
                           j % 2 == 0 ? 0x5410 : 0x7632);
      };
      mma<together == 2>(sum.at[j], {left[0], left[1], left[2], left[3]}, right(0), right(1));
    }
  }

  /// A branch between two blocks' loads would keep them from overlapping.
  __device__ Rows gather(const TileTerm* terms, int k, int2 sources_now, bool pair,
                         Rows& before) const {
    const int own_lane = fresh_lane();
    const int wanted =
        column_ + (shuffles ? own_lane % 8 * Rows::width : Rows::channel(0, own_lane / 4));
    const int channel = Ragged ? min(wanted, channels_ - Rows::width) : wanted;
    const int apart = !Ragged || wanted + 8 * Rows::width < channels_ ? 8 : 0;
    const std::byte* own = terms[k].source + (offset(0, channels_) + channel) * sizeof(Stored);
    const std::byte* remote =
        terms[k].received + (offset(-all_.owned, channels_) + channel) * sizeof(Stored);
    const unsigned node_bytes = all_.batch * channels_ * sizeof(Stored);
    // The shuffles show the compiler that the warp does not diverge.
    const int counts[] = {__shfl_sync(~0U, tiles_[k].block_count, 0),
                          pair ? __shfl_sync(~0U, tiles_[k - 1].block_count, 0) : 0};
    const uint2* weights[] = {
        reinterpret_cast<const uint2*>(tiles_[k].weights) + own_lane,
        reinterpret_cast<const uint2*>(tiles_[counts[1] > 0 ? k - 1 : k].weights) + own_lane};
    const auto load = [&](int index) {
      Block block;
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        const int source = __shfl_sync(~0U, i == 0 ? sources_now.x : sources_now.y,
                                       4 * index + (shuffles ? own_lane / 8 : own_lane % 4));
        const auto* from = reinterpret_cast<const Vector*>(
            (source < all_.owned ? own : remote) +
            std::uint64_t{static_cast<unsigned>(source)} * node_bytes);
#pragma unroll
        for (int group = 0; group < groups; ++group) block.rows[i][group] = from[apart * group];
        if (Pairs || i == 0)
          block.weights[i] = __ldca(weights[i] + (i == 0 || index < counts[1] ? 32 * index : 0));
      }
      return block;
    };

    Rows sum = {};
    int index = 0;
    const auto take = [&]<int Count>() {
      Block blocks[groups_for(Count, together) * together] = {};
#pragma unroll
      for (int i = 0; i < Count; ++i) blocks[i] = load(index + i);
      // Otherwise the compiler moves each load down to its use, and their waits add up.
      __syncwarp();
#pragma unroll
      for (int i = 0; i < Count; i += together) {
#pragma unroll
        for (int j = i; j < i + together && j < Count; ++j) deal(blocks[j]);
        add_blocks(sum, blocks + i, 0, together);
        if (index + i < counts[1]) add_blocks(before, blocks + i, 1, counts[1] - index - i);
      }
      index += Count;
    };
    while (index < counts[0]) {
      const int2 following = sources(terms, k, index + 8);
      const int end = min(index + 8, counts[0]);
#pragma unroll 1
      while (index + Depth <= end) take.template operator()<Depth>();
      if (Depth > 3 && index + 3 == end) take.template operator()<3>();
      if (Depth > 2 && index + 2 == end) take.template operator()<2>();
      if (index < end) take.template operator()<1>();
      sources_now = following;
    }
    return sum;
  }

  const TaskTiles& tiles_;
  const TileRows& all_;
  std::int32_t sample_;
  std::int32_t first_row_;
  std::int32_t rows_;
  int channels_ = Hidden;
  int column_ = 0;
};

}  // namespace halograph::kernels::cuda
