#include "import/memory_file.hpp"

#include <bit>
#include <charconv>

#include "store/civil.hpp"

namespace halograph {
namespace {

thread_local std::vector<const MemoryFile*> open_files;

std::vector<FrameColumn> columns_of(const MemoryTable& table) {
  std::vector<FrameColumn> columns;
  columns.reserve(table.columns.size());
  for (const MemoryColumn& column : table.columns) columns.emplace_back(column, table.rows);
  return columns;
}

}  // namespace

MemoryFile::MemoryFile(std::filesystem::path name, const Content& content)
    : name_(std::move(name)), content_(content) {
  open_files.push_back(this);
}

MemoryFile::~MemoryFile() { std::erase(open_files, this); }

const MemoryFile::Content* MemoryFile::find(const std::filesystem::path& name) {
  const auto found = std::ranges::find(open_files, name, &MemoryFile::name_);
  return found == open_files.end() ? nullptr : &(*found)->content_;
}

std::function<std::size_t(std::span<char>, std::int64_t&)> stream_of(const MemoryBytes& bytes) {
  return [left = bytes](std::span<char> out, std::int64_t& position) mutable {
    std::erase(left, std::string_view());
    if (left.empty()) return std::size_t{0};
    const std::size_t count = left[0].copy(out.data(), out.size());
    left[0].remove_prefix(count);
    position += static_cast<std::int64_t>(count);
    return count;
  };
}

std::deque<Row> preview_of(const Table& table, std::size_t most) {
  const MemoryTable& memory = *table.input.memory;
  std::vector<FrameColumn> columns = columns_of(memory);
  std::deque<Row> preview;
  if (!memory.names.empty()) {
    Row& header = preview.emplace_back(Row{1, {}, columns.size()});
    for (const std::string& name : memory.names)
      header.cells.push_back(table.text.composed(trimmed(name), 0));
  }
  // A million cells tell as much as any more would.
  most = std::clamp<std::size_t>(1'000'000 / (columns.size() + 1), 3, most);
  for (std::int64_t row = 0; row < memory.rows && preview.size() < most; ++row) {
    Texts texts;
    std::array<char, FrameColumn::room_bytes> room{};
    for (FrameColumn& column : columns)
      texts.push_back(table.text.composed(column.cell(row, room.data()), line_in_frame(row)));
    while (!texts.empty() && texts.back().empty()) texts.pop_back();
    if (!texts.empty()) preview.push_back({line_in_frame(row), std::move(texts), columns.size()});
  }
  if (preview.empty()) table.fail(0, "there are no rows");
  return preview;
}

FrameColumn::FrameColumn(const MemoryColumn& column, std::int64_t rows) : column_(column) {
  const auto* whole = std::get_if<WholeColumn>(&column);
  if (whole != nullptr && whole->cadence.clock != Clock::index) times_ = &whole->cadence;
  dates_ = times_ != nullptr && times_->clock == Clock::local;
  for (std::int64_t row = 0; dates_ && row < rows; ++row)
    dates_ = is_empty(row) || mark(row) % microseconds_a_day == 0;
}

std::int64_t FrameColumn::mark(std::int64_t row) const {
  if (const auto* whole = std::get_if<WholeColumn>(&column_)) return whole->values[row];
  if (const auto* coded = std::get_if<CodedColumn>(&column_)) {
    const std::size_t code = coded->codes[row];
    return code < coded->texts.size() && !coded->texts[code].empty() ? coded->codes[row] : empty;
  }
  const auto* floats = std::get_if<Strided<float>>(&column_);
  const double value = floats != nullptr ? (*floats)[row] : std::get<Strided<double>>(column_)[row];
  // The sum turns -0, whose bits are the empty mark, into 0.
  return std::isnan(value) ? empty : std::bit_cast<std::int64_t>(value + 0.0);
}

char* FrameColumn::write_time(std::int64_t time, char* room) {
  const std::int64_t length = times_->zone.empty() ? microseconds_a_day : 15 * minute_length;
  const std::int64_t since = time < empty + length ? 0 : time - floor_div(time, length) * length;
  if (starts_.size() > 100'000) starts_.clear();
  std::string& start = starts_[time - since];
  if (start.empty()) start = times_->format(time - since);
  const std::size_t hour = start.find('T') + 1;
  if (dates_) return std::copy_n(start.data(), hour - 1, room);
  const auto number_at = [&](std::size_t at) {
    return 10 * (start[at] - '0') + (start[at + 1] - '0');
  };
  // Long ago, some zones were off by odd minutes.
  if (number_at(hour + 3) % 15 != 0 || number_at(hour + 6) != 0)
    return std::ranges::copy(times_->format(time), room).out;
  const std::int64_t seconds =
      3600 * number_at(hour) + 60 * number_at(hour + 3) + since / microseconds_a_second;
  char* end = std::copy_n(start.data(), hour + 8, room);
  for (const auto& [at, number] :
       {std::pair(hour, seconds / 3600), {hour + 3, seconds / 60 % 60}, {hour + 6, seconds % 60}}) {
    room[at] = static_cast<char>('0' + number / 10);
    room[at + 1] = static_cast<char>('0' + number % 10);
  }
  if (since % microseconds_a_second != 0) {
    end = fmt::format_to(end, ".{:06}", since % microseconds_a_second);
    while (end[-1] == '0') --end;
  }
  return std::copy(start.data() + hour + 8, start.data() + start.size(), end);
}

std::string_view FrameColumn::cell(std::int64_t row, char* room) {
  const std::int64_t own = mark(row);
  if (own == empty) return {};
  if (const auto* coded = std::get_if<CodedColumn>(&column_)) return trimmed(coded->texts[own]);
  if (times_ != nullptr) return {room, write_time(own, room)};
  if (std::holds_alternative<WholeColumn>(column_))
    return {room, std::to_chars(room, room + room_bytes, own).ptr};
  const auto value = std::bit_cast<double>(own);
  char* end = std::holds_alternative<Strided<float>>(column_)
                  ? fmt::format_to(room, "{}", static_cast<float>(value))
                  : fmt::format_to(room, "{}", value);
  // As pandas writes it. The schema tells readings from ids by their points.
  const bool bare = std::string_view(room, end).find_first_of(".en") == std::string_view::npos;
  return {room, bare ? std::copy_n(".0", 2, end) : end};
}

bool FrameColumn::holds_numbers() const {
  return times_ == nullptr && !std::holds_alternative<CodedColumn>(column_);
}

void FrameColumn::copy_numbers(Range rows, double* values, std::int64_t stride) const {
  const bool whole = std::holds_alternative<WholeColumn>(column_);
  for (std::int64_t row = rows.begin; row < rows.end; ++row) {
    if (const std::int64_t own = mark(row); own != empty)
      values[(row - rows.begin) * stride] =
          whole ? static_cast<double>(own) : std::bit_cast<double>(own);
  }
}

FrameCutter::FrameCutter(const Schema& schema)
    : schema_(schema), columns_(columns_of(*schema.table.input.memory)) {
  if (schema.width() > columns_.size()) schema.fail("the header does not fit the columns");
  for (const Columns& key : schema.keys) std::ranges::copy(key, std::back_inserter(as_text_));
  keyed_ = !as_text_.empty();
  std::ranges::copy_if(schema.values, std::back_inserter(as_text_),
                       [&](std::size_t column) { return !columns_[column].holds_numbers(); });
}

Range FrameCutter::cut(Range wanted) {
  const std::size_t width = schema_.width();
  const std::int64_t first = wanted.begin;
  const std::int64_t end = std::min<std::int64_t>(wanted.end, first + 16 + 4096 / width);
  // Where rows have no keys, an empty one is a step or a node like any other.
  const auto is_blank = [&](std::int64_t row) {
    return keyed_ && std::ranges::all_of(columns_, [row](auto& own) { return own.is_empty(row); });
  };
  Range rows{first, first};
  while (rows.end < end && !is_blank(rows.end)) ++rows.end;
  cells.resize(rows.size() * width);
  written.resize(rows.size() * as_text_.size() * FrameColumn::room_bytes);
  char* room = written.data();
  for (const std::size_t column : as_text_) {
    for (std::int64_t row = first; row < rows.end; ++row, room += FrameColumn::room_bytes) {
      std::string_view* cell = &cells[(row - first) * width + column];
      *cell = row > first && columns_[column].repeats(row) ? *(cell - width)
                                                           : columns_[column].cell(row, room);
    }
  }
  return rows;
}

void FrameCutter::copy_numbers(Range rows, std::span<double> values) const {
  for (std::size_t place = 0; place < schema_.values.size(); ++place) {
    const FrameColumn& column = columns_[schema_.values[place]];
    if (column.holds_numbers())
      column.copy_numbers(rows, &values[place], std::ssize(schema_.values));
  }
}

}  // namespace halograph
