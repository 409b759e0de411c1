#include "import/memory_file.hpp"

#include <bit>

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
    for (FrameColumn& column : columns)
      texts.push_back(table.text.composed(column.cell(row), line_in_frame(row)));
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

std::string FrameColumn::text_of(std::int64_t mark) const {
  if (const auto* coded = std::get_if<CodedColumn>(&column_))
    return std::string(trimmed(coded->texts[mark]));
  if (const auto* whole = std::get_if<WholeColumn>(&column_)) {
    const std::string text = whole->cadence.format(mark);
    return dates_ ? text.substr(0, text.find('T')) : text;
  }
  const auto value = std::bit_cast<double>(mark);
  const std::string text = std::holds_alternative<Strided<float>>(column_)
                               ? fmt::to_string(static_cast<float>(value))
                               : fmt::to_string(value);
  // As pandas writes it. The schema tells readings from ids by their points.
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

std::string_view FrameColumn::cell(std::int64_t row) {
  std::int64_t own = mark(row);
  if (own == empty) return {};
  if (to_minutes && times_ != nullptr && own > empty + minute_length)
    own = floor_div(own, minute_length) * minute_length;
  const auto [known, added] = texts_.try_emplace(own);
  if (added) known->second = text_of(own);
  return known->second;
}

void FrameColumn::forget() {
  if (texts_.size() > 1'000'000) texts_.clear();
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
  for (const Role role : {Role::time, Role::end_time}) {
    if (schema[role].size() == 1) columns_[schema[role][0]].to_minutes = schema.to_minutes;
  }
}

Range FrameCutter::cut(Range wanted) {
  const std::size_t width = schema_.width();
  const std::int64_t first = wanted.begin;
  const std::int64_t end = std::min<std::int64_t>(wanted.end, first + 16 + 16'384 / width);
  // Where rows have no keys, an empty one is a step or a node like any other.
  const auto is_blank = [&](std::int64_t row) {
    return keyed_ && std::ranges::all_of(columns_, [row](auto& own) { return own.is_empty(row); });
  };
  Range rows{first, first};
  while (rows.end < end && !is_blank(rows.end)) ++rows.end;
  cells.resize(rows.size() * width);
  for (const std::size_t column : as_text_) {
    columns_[column].forget();
    for (std::int64_t row = first; row < rows.end; ++row)
      cells[(row - first) * width + column] = columns_[column].cell(row);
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
