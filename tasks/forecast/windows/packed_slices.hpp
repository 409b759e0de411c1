#pragma once

#include <mutex>

#include <halograph/core/context.hpp>

#include "forecast/series/local_series.hpp"

namespace halograph {

/// Blocks of host memory that are used again, since fresh pages cost more than a copy into them.
/// Any thread may use it.
class SpareBlocks : public std::enable_shared_from_this<SpareBlocks> {
 public:
  /// Of at least that size. It comes back when its last copy ends.
  [[nodiscard]] std::shared_ptr<Bytes> take(std::size_t bytes);

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<Bytes>> blocks_;
};

/// Slices laid out in one block, as the arrays of `kernels::StoredSeries`. Equal slices in a row
/// are laid out once.
class PackedSlices {
 public:
  /// With `noted`, the block has those of `kernels::SeriesNotes` too. A single slice may get `room`
  /// for that many more steps.
  PackedSlices(std::vector<Slice> slices, bool noted, std::int64_t room = 0);

  /// Builds the block on the host, so that `upload` has a single copy to make.
  void stage(SpareBlocks& spare);
  [[nodiscard]] Buffer upload(Context& ctx) const;
  /// Of a single slice: uploads the steps that its series has since taken, and the times from the
  /// step `times_from` on. It leaves out their doubted readings. False if there is no room.
  [[nodiscard]] bool extend(Context& ctx, const Buffer& block, std::int64_t times_from);

  [[nodiscard]] const std::vector<Slice>& slices() const { return slices_; }
  /// For each slice. `first_step` is where its sequence's step 0 would lie.
  [[nodiscard]] const std::vector<kernels::WindowPlace>& places() const { return places_; }
  /// Null unless the notes have any.
  [[nodiscard]] const Rules* rules() const {
    return noted_ && !slices_.empty() ? slices_[0].series->rules() : nullptr;
  }
  /// The arrays in a block that `upload` gave.
  [[nodiscard]] kernels::StoredSeries arrays_in(const Buffer& block) const;
  [[nodiscard]] kernels::SeriesNotes notes_in(const Buffer& block) const;

 private:
  /// Takes one piece of the block, and its offset.
  using Put = std::function<void(std::size_t, std::span<const std::byte>)>;
  /// Where a slice's historical averages are. It has a row for each slot or each step, whichever
  /// are fewer.
  struct Averages {
    std::int64_t first = 0;
    bool by_slot = false;
  };

  [[nodiscard]] bool repeats(std::size_t slice) const {
    return slice > 0 && slices_[slice].series == slices_[slice - 1].series &&
           slices_[slice].steps.begin == slices_[slice - 1].steps.begin &&
           slices_[slice].steps.end == slices_[slice - 1].steps.end;
  }
  void lay_out_notes(std::int64_t cells, std::int64_t times);
  void write(const Put& put) const;
  // These write one slice's part, from the step `first` on.
  void write_steps(const Put& put, std::size_t slice, std::int64_t first) const;
  void write_times(const Put& put, std::size_t slice, std::int64_t first) const;
  void write_first_averages(const Put& put, std::size_t slice, std::int64_t first) const;
  void write_cells(const Put& put, std::size_t slice) const;
  void write_averages(const Put& put, std::size_t slice, std::int64_t row, std::int64_t slot) const;

  std::vector<Slice> slices_;
  bool noted_;
  std::int64_t room_;
  std::vector<kernels::WindowPlace> places_;
  std::vector<Averages> averages_of_;
  std::vector<kernels::DoubtedReading> doubted_readings_;
  bool doubles_ = false;
  // Offsets in the block. The values come first.
  std::size_t marks_ = 0;
  std::size_t changes_ = 0;
  std::size_t scales_ = 0;
  std::size_t statics_ = 0;
  std::size_t times_ = 0;
  std::size_t bounds_ = 0;
  std::size_t doubted_ = 0;
  std::size_t first_averages_ = 0;
  std::size_t averages_ = 0;
  std::size_t resting_ = 0;
  std::size_t size_ = 0;
  std::shared_ptr<Bytes> staged_;
};

}  // namespace halograph
