#include "forecast/windows/packed_slices.hpp"

#include <algorithm>
#include <complex>

namespace halograph {
namespace {

/// The calendar, and then the harmonics of its angles.
void add_time(std::vector<float>& times, const std::array<float, Channels::calendar>& calendar) {
  // Which of the calendar's angles, and its multiple.
  constexpr std::array<std::pair<std::size_t, int>, Channels::harmonics / 2> multiples = {
      {{0, 2}, {0, 3}, {0, 4}, {0, 6}, {0, 8}, {0, 12}, {1, 2}, {1, 3}}};
  times.insert(times.end(), calendar.begin(), calendar.end());
  for (const auto& [angle, multiple] : multiples) {
    const std::complex<double> turned =
        std::pow(std::complex<double>(calendar[2 * angle + 1], calendar[2 * angle]), multiple);
    times.push_back(static_cast<float>(turned.imag()));
    times.push_back(static_cast<float>(turned.real()));
  }
}

std::size_t aligned(std::size_t bytes) { return (bytes + 15) / 16 * 16; }

/// `values` start at element `first` of the array at `offset`.
void put_at(const auto& put, std::size_t offset, std::int64_t first, const auto& values) {
  if (!values.empty()) put(offset + first * sizeof(values[0]), std::as_bytes(std::span(values)));
}

auto into(Context& ctx, const Buffer& block) {
  return [&ctx, &block](std::size_t offset, std::span<const std::byte> piece) {
    ctx.upload(block.data() + offset, piece);
  };
}

}  // namespace

std::shared_ptr<Bytes> SpareBlocks::take(std::size_t bytes) {
  std::unique_ptr<Bytes> block;
  {
    const std::lock_guard lock(mutex_);
    if (!blocks_.empty()) {
      block = std::move(blocks_.back());
      blocks_.pop_back();
    }
  }
  if (!block || block->size() < bytes) block = std::make_unique<Bytes>(bytes + bytes / 8);
  return {block.release(), [self = shared_from_this()](Bytes* used) {
            std::unique_ptr<Bytes> owned(used);
            const std::lock_guard lock(self->mutex_);
            self->blocks_.push_back(std::move(owned));
          }};
}

PackedSlices::PackedSlices(std::vector<Slice> slices, bool noted, std::int64_t room)
    : slices_(std::move(slices)), noted_(noted), room_(room) {
  std::int64_t values = 0;
  std::int64_t cells = 0;
  std::int64_t times = 0;
  bool changes = false;
  places_.reserve(slices_.size());
  for (std::size_t i = 0; i < slices_.size(); ++i) {
    if (repeats(i)) {
      places_.push_back(places_.back());
      continue;
    }
    const auto& [series, steps] = slices_[i];
    const bool shares_scales = i > 0 && &slices_[i - 1].series->scales() == &series->scales();
    places_.push_back({.first_value = values,
                       .first_cell = shares_scales ? places_.back().first_cell : cells,
                       .first_time = times,
                       .cells = series->cells(),
                       .steps = std::min(steps.end, series->steps()) - steps.begin,
                       .first_step = -steps.begin});
    values += (places_.back().steps + room) * series->cells();
    cells += shares_scales ? 0 : series->cells();
    times += steps.size() + room;
    changes = changes || !series->changes().empty();
    doubles_ = doubles_ || std::holds_alternative<std::vector<double>>(series->values());
  }
  marks_ = aligned(values * (doubles_ ? sizeof(double) : sizeof(float)));
  changes_ = marks_ + aligned(values);
  scales_ = changes_ + aligned(changes ? values * sizeof(float) : 0);
  statics_ = scales_ + aligned(cells * sizeof(kernels::CellScale));
  const Channels channels = slices_.empty() ? Channels() : slices_[0].series->channels();
  times_ = statics_ + aligned(cells / channels.features * channels.statics * sizeof(float));
  size_ = times_ + aligned(times * (Channels::of_a_time + channels.covariates) * sizeof(float));
  if (noted) lay_out_notes(cells, times);
}

void PackedSlices::lay_out_notes(std::int64_t cells, std::int64_t times) {
  std::int64_t averages = 0;
  for (std::size_t i = 0; i < slices_.size(); ++i) {
    if (repeats(i)) {
      if (!averages_of_.empty()) averages_of_.push_back(averages_of_.back());
      continue;
    }
    const auto& [series, steps] = slices_[i];
    const kernels::WindowPlace& place = places_[i];
    for (const auto& [where, value] : series->doubted()) {
      const std::int64_t step = where.second - steps.begin;
      if (step >= 0 && step < place.steps)
        doubted_readings_.push_back({place.first_value + step * place.cells + where.first, value});
    }
    if (rules() == nullptr || rules()->repeats > 0) continue;
    const bool by_slot = rules()->period <= steps.size() + room_;
    if (by_slot && i > 0 && averages_of_.back().by_slot && slices_[i - 1].series == series) {
      averages_of_.push_back(averages_of_.back());
      continue;
    }
    averages_of_.push_back({averages, by_slot});
    averages += (by_slot ? rules()->period : steps.size() + room_) * series->nodes() *
                series->channels().targets;
  }
  std::ranges::sort(doubted_readings_, {}, &kernels::DoubtedReading::index);
  bounds_ = size_;
  size_ = doubted_ = bounds_ + aligned(cells * sizeof(kernels::CellBounds));
  size_ = first_averages_ = doubted_ + std::span(doubted_readings_).size_bytes();
  if (rules() == nullptr) return;
  averages_ = first_averages_ + times * sizeof(std::int64_t);
  resting_ = averages_ + averages * sizeof(double);
  size_ = resting_ + std::span(rules()->resting).size_bytes();
}

void PackedSlices::write_steps(const Put& put, std::size_t slice, std::int64_t first) const {
  const auto& [series, steps] = slices_[slice];
  const kernels::WindowPlace& place = places_[slice];
  const std::int64_t at = place.first_value + (first - steps.begin) * place.cells;
  const auto part = [&, from = first - series->first_step(),
                     count = steps.begin + place.steps - first](const auto& all) {
    return std::span(all).subspan(from * place.cells, count * place.cells);
  };
  const auto put_values = [&]<class T>(const std::vector<T>& all) {
    const std::span<const T> own = part(all);
    if (!doubles_ || std::is_same_v<T, double>) return put_at(put, 0, at, own);
    put_at(put, 0, at, std::vector<double>(own.begin(), own.end()));
  };
  std::visit(put_values, series->values());
  put_at(put, marks_, at, part(series->marks()));
  if (!series->changes().empty()) put_at(put, changes_, at, part(series->changes()));
}

void PackedSlices::write_times(const Put& put, std::size_t slice, std::int64_t first) const {
  const auto& [series, steps] = slices_[slice];
  const std::int64_t width = Channels::of_a_time + series->channels().covariates;
  std::vector<float> times;
  times.reserve((steps.end - first) * width);
  for (std::int64_t step = first; step < steps.end; ++step) {
    add_time(times, series->calendar(step));
    times.push_back(static_cast<float>(clocks_ahead(series->cadence(), series->time_of(step))));
    series->append_covariates(step, times);
  }
  put_at(put, times_, (places_[slice].first_time + first - steps.begin) * width, times);
  if (!averages_of_.empty()) write_first_averages(put, slice, first);
}

void PackedSlices::write_first_averages(const Put& put, std::size_t slice,
                                        std::int64_t first) const {
  const auto& [series, steps] = slices_[slice];
  const Seasons seasons =
      rules()->along(series->cadence(), series->time_of(first), steps.end - first);
  const auto [start, by_slot] = averages_of_[slice];
  std::vector<std::int64_t> found;
  found.reserve(steps.end - first);
  for (std::int64_t step = first; step < steps.end; ++step) {
    const std::int64_t slot = seasons.slot_of(step - first);
    const std::int64_t row = by_slot ? slot : step - steps.begin;
    found.push_back(start + row * series->nodes() * series->channels().targets);
    if (!by_slot) write_averages(put, slice, row, slot);
  }
  put_at(put, first_averages_, places_[slice].first_time + first - steps.begin, found);
}

void PackedSlices::write_averages(const Put& put, std::size_t slice, std::int64_t row,
                                  std::int64_t slot) const {
  const LocalSeries& series = *slices_[slice].series;
  const std::int64_t targets = series.channels().targets;
  std::vector<double> values(series.nodes() * targets);
  for (std::int64_t i = 0; i < std::ssize(values); ++i)
    values[i] = series.average(i / targets, i % targets, slot);
  put_at(put, averages_, averages_of_[slice].first + row * std::ssize(values), values);
}

void PackedSlices::write_cells(const Put& put, std::size_t slice) const {
  const LocalSeries& series = *slices_[slice].series;
  const std::int64_t first = places_[slice].first_cell;
  put_at(put, scales_, first, series.scales());
  put_at(put, statics_, first / series.features() * series.channels().statics, series.statics());
  if (!noted_) return;
  std::vector<kernels::CellBounds> bounds(series.cells());
  for (std::int64_t cell = 0; cell < series.cells(); ++cell) bounds[cell] = series.bounds(cell);
  put_at(put, bounds_, first, bounds);
}

void PackedSlices::write(const Put& put) const {
  for (std::size_t i = 0; i < slices_.size(); ++i) {
    if (repeats(i)) continue;
    write_steps(put, i, slices_[i].steps.begin);
    write_times(put, i, slices_[i].steps.begin);
    if (i == 0 || places_[i].first_cell != places_[i - 1].first_cell || places_[i - 1].cells == 0)
      write_cells(put, i);
    if (averages_of_.empty() || !averages_of_[i].by_slot ||
        (i > 0 && averages_of_[i - 1].by_slot && slices_[i - 1].series == slices_[i].series))
      continue;
    for (std::int64_t slot = 0; slot < rules()->period; ++slot) write_averages(put, i, slot, slot);
  }
  put_at(put, doubted_, 0, doubted_readings_);
  if (rules() != nullptr) put_at(put, resting_, 0, rules()->resting);
}

bool PackedSlices::extend(Context& ctx, const Buffer& block, std::int64_t times_from) {
  auto& [series, steps] = slices_.at(0);
  const std::int64_t had = steps.begin + places_[0].steps;
  const std::int64_t more = series->steps() - had;
  if (more > room_ || had < series->first_step()) return false;
  const Put put = into(ctx, block);
  times_from = std::clamp(times_from, steps.begin, steps.end);
  room_ -= more;
  places_[0].steps += more;
  steps.end += more;
  write_steps(put, 0, had);
  write_times(put, 0, times_from);
  return true;
}

void PackedSlices::stage(SpareBlocks& spare) {
  staged_ = spare.take(size_);
  write([&](std::size_t offset, std::span<const std::byte> piece) {
    std::ranges::copy(piece, staged_->data() + offset);
  });
}

Buffer PackedSlices::upload(Context& ctx) const {
  Buffer block(ctx, size_);
  const Put put = into(ctx, block);
  if (!staged_) {
    write(put);
    return block;
  }
  // An upload of up to this size does not wait for the device.
  constexpr std::size_t most = std::size_t{16} << 20U;
  for (std::size_t done = 0; done < size_; done += most)
    put(done, std::span(*staged_).subspan(done, std::min(most, size_ - done)));
  return block;
}

kernels::StoredSeries PackedSlices::arrays_in(const Buffer& block) const {
  const std::byte* first = block.data();
  return {first,
          doubles_,
          reinterpret_cast<const std::uint8_t*>(first + marks_),
          reinterpret_cast<const float*>(first + changes_),
          reinterpret_cast<const kernels::CellScale*>(first + scales_),
          reinterpret_cast<const float*>(first + times_),
          reinterpret_cast<const float*>(first + statics_)};
}

kernels::SeriesNotes PackedSlices::notes_in(const Buffer& block) const {
  if (!noted_) return {};
  const std::byte* first = block.data();
  return {reinterpret_cast<const kernels::CellBounds*>(first + bounds_),
          reinterpret_cast<const kernels::DoubtedReading*>(first + doubted_),
          std::ssize(doubted_readings_),
          reinterpret_cast<const std::int64_t*>(first + first_averages_),
          reinterpret_cast<const double*>(first + averages_),
          reinterpret_cast<const double*>(first + resting_)};
}

}  // namespace halograph
