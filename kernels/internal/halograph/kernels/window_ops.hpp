#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>

#include <halograph/kernels/channels.hpp>

/// The ops that cut windows out of stored series, and put them in units that suit a network.
/// A *cell* is one feature of one node.
namespace halograph::kernels {

/// What is usual for a cell.
struct CellScale {
  double centre = 0;
  double spread = 0;  ///< Of its level. 0 for a cell that shows `fixed_level` and nothing else.
  float lowest = 0;   ///< Its usual range, in spreads from the centre.
  float highest = 0;
  float trust =
      1;  ///< How far a window's level is measured from the centre, and not from its mean.
  float change = 0;     ///< Its usual change from one reading to the next.
  float gain = 0;       ///< Its unit, in such changes.
  float idle_unit = 0;  ///< Its unit as long as it has never changed.
  float fixed_level = 0;
  float size = 1;          ///< The unit of a typical node's cell of this feature.
  float weight = 1;        ///< In a loss.
  bool own = false;        ///< Whether this was measured on the cell itself, and not on others.
  double rest = HUGE_VAL;  ///< The anchor of any window that has this reading.
};

/// The units of one cell in one window.
struct CellFrame {
  double anchor = 0;  ///< A reading x is shown as (x - anchor) / unit,
  double unit = 0;
  double centre = 0;  ///< and its level as (x - centre) / spread.
  double spread = 0;
};

/// Series on a device, one after another. Each is `[steps, cells]`.
struct StoredSeries {
  const std::byte* values = nullptr;  ///< The last reading so far, or NaN before the first.
  bool doubles = false;
  const std::uint8_t* marks = nullptr;  ///< The two low bits are 1 where the step has a reading.
  const float* changes =
      nullptr;  ///< A cell's recent change. Read only if its scale is not its own.
  const CellScale* scales = nullptr;  ///< `[cells]`
  const float* times = nullptr;       ///< `[steps + horizon, of_a_time + covariates]`
  const float* statics = nullptr;     ///< `[nodes, statics]`

  bool operator==(const StoredSeries&) const = default;
};

/// Where one window's series lies in the arrays of `StoredSeries`.
struct WindowPlace {
  std::int64_t first_value = 0;
  std::int64_t first_cell = 0;
  std::int64_t first_time = 0;
  std::int64_t cells = 0;
  std::int64_t steps = 0;
  std::int64_t first_step = 0;  ///< The step of the series that the batch's step 0 stands for.
  std::int64_t first_row = 0;   ///< In a union.
};

struct WindowBatch {
  StoredSeries series;
  const WindowPlace* places = nullptr;
  std::int32_t count = 0;
  bool side_by_side = false;  ///< Rows are `[nodes, count]`, and not one window after another.
  std::int32_t window = 0;    ///< The steps that units are measured over.
  Channels channels;

  bool operator==(const WindowBatch&) const = default;
};

/// Finds the units of the windows that end at `step`, and writes what lies after that step in them.
struct FrameWindows {
  static constexpr const char* name = "frame windows";
  WindowBatch batch;
  std::int64_t rows = 0;
  std::int64_t step = 0;
  CellFrame* frames = nullptr;  ///< `[rows, features]`
  // Each `[rows, horizon, targets]`, as in `Batch`.
  std::byte* values = nullptr;
  std::byte* mask = nullptr;
  std::byte* weights = nullptr;
  std::byte* sizes = nullptr;
  std::byte* anchors = nullptr;
  std::byte* ahead = nullptr;  ///< Optional.

  void memory(const auto& list) const {
    if (rows > 0) list(batch, frames, values, mask, weights, sizes, anchors, ahead);
  }
  bool operator==(const FrameWindows&) const = default;
};

/// Writes the inputs of some steps, `[steps, rows, channels]`, in the units of `frames`.
struct GatherWindows {
  static constexpr const char* name = "gather windows";
  WindowBatch batch;
  std::int64_t rows = 0;
  std::int64_t first_step = 0;
  std::int64_t steps = 0;
  const CellFrame* frames = nullptr;
  bool stepwise =
      false;  ///< A reading is measured from the one before it, and not from the anchor.
  std::byte* out = nullptr;

  void memory(const auto& list) const {
    if (rows > 0) list(batch, frames, out);
  }
  bool operator==(const GatherWindows&) const = default;
};

}  // namespace halograph::kernels
