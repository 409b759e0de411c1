#include "import/memory_file.hpp"

#include <bit>
#include <unordered_map>

#include "store/civil.hpp"

namespace halograph {
namespace {

thread_local std::vector<const MemoryFile*> open_files;

constexpr std::int64_t line_of(std::int64_t row) { return row + 2; }

/// One column's cells. Each has a *mark*: a number that is the same wherever the text is.
class ColumnCells {
 public:
  ColumnCells(const Table& table, std::size_t column)
      : table_(table), column_(table.input.memory->columns.at(column)) {
    const auto* whole = std::get_if<WholeColumn>(&column_);
    dates_ = whole != nullptr && whole->cadence.clock == Clock::local;
    for (std::int64_t row = 0; dates_ && row < table.input.memory->rows; ++row)
      dates_ = mark(row) == empty || mark(row) % microseconds_a_day == 0;
  }

  static constexpr std::int64_t empty = WholeColumn::missing;

  [[nodiscard]] std::int64_t mark(std::int64_t row) const {
    return std::visit([row](const auto& column) { return mark_in(column, row); }, column_);
  }
  [[nodiscard]] bool holds_times() const {
    const auto* whole = std::get_if<WholeColumn>(&column_);
    return whole != nullptr && whole->cadence.clock != Clock::index;
  }

  [[nodiscard]] std::string text(std::int64_t mark, std::int64_t row) const {
    if (mark == empty) return "";
    if (const auto* coded = std::get_if<CodedColumn>(&column_))
      return table_.text.composed(trimmed(coded->texts[mark]), line_of(row));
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

  /// Sets every `stride`th value from some rows. False if the column holds text.
  bool copy_numbers(Range rows, double* values, std::int64_t stride, double blank) const {
    const auto copy = [&](const auto& column, const auto& is_empty) {
      for (std::int64_t row = rows.begin; row < rows.end; ++row) {
        values[(row - rows.begin) * stride] =
            is_empty(column[row]) ? blank : static_cast<double>(column[row]);
      }
      return true;
    };
    const auto is_nan = [](auto value) { return std::isnan(value); };
    if (const auto* floats = std::get_if<Strided<float>>(&column_)) return copy(*floats, is_nan);
    if (const auto* reals = std::get_if<Strided<double>>(&column_)) return copy(*reals, is_nan);
    const auto* whole = std::get_if<WholeColumn>(&column_);
    return whole != nullptr && !holds_times() &&
           copy(whole->values, [](std::int64_t value) { return value == empty; });
  }

 private:
  template <class T>
  static std::int64_t mark_in(const Strided<T>& column, std::int64_t row) {
    // The sum turns -0, whose bits are the empty mark, into 0.
    const double value = column[row] + 0.0;
    return std::isnan(value) ? empty : std::bit_cast<std::int64_t>(value);
  }
  static std::int64_t mark_in(const WholeColumn& column, std::int64_t row) {
    return column.values[row];
  }
  static std::int64_t mark_in(const CodedColumn& column, std::int64_t row) {
    const std::int32_t code = column.codes[row];
    return code < 0 || code >= std::ssize(column.texts) || column.texts[code].empty() ? empty
                                                                                      : code;
  }

  const Table& table_;
  const MemoryColumn& column_;
  bool dates_ = false;  ///< Whether all of its times are midnights, which are written as dates.
};

std::vector<ColumnCells> cells_of(const Table& table) {
  std::vector<ColumnCells> cells;
  cells.reserve(table.input.memory->columns.size());
  for (std::size_t i = 0; i < table.input.memory->columns.size(); ++i) cells.emplace_back(table, i);
  return cells;
}

/// Codes the text of one key. Writing a text costs far more than a row, so it remembers the codes
/// of recent marks.
class KeyReader {
 public:
  KeyReader(const Schema& schema, const std::vector<ColumnCells>& cells, std::size_t key)
      : cells_(cells),
        columns_(schema.keys[key]),
        time_(&columns_ == &schema[Role::time] || &columns_ == &schema[Role::end_time]),
        floors_(time_ && schema.to_minutes),
        wanted_(columns_.size()) {
    const auto slots = std::bit_ceil<std::uint64_t>(
        std::clamp<std::int64_t>(schema.table.input.memory->rows, 2, 1 << 20));
    shift_ = std::countl_zero(slots) + 1;
    codes_.resize(slots, -1);
    marks_.resize(slots * columns_.size());
  }

  void add(Range rows, TextColumn& key) {
    constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    constexpr std::int64_t minute = 60 * microseconds_a_second;
    const bool by_minute = floors_ && columns_.size() == 1 && cells_[columns_[0]].holds_times();
    for (std::int64_t row = rows.begin; row < rows.end; ++row) {
      std::uint64_t hash = 0;
      for (std::size_t i = 0; i < columns_.size(); ++i) {
        std::int64_t mark = cells_[columns_[i]].mark(row);
        if (by_minute && mark > ColumnCells::empty + minute)
          mark = floor_div(mark, minute) * minute;
        hash = (std::rotl(hash, 32) ^ (wanted_[i] = mark)) * golden_ratio;
      }
      std::int32_t& code = codes_[hash >> shift_];
      std::int64_t* known = &marks_[(hash >> shift_) * wanted_.size()];
      bool same = code >= 0;
      for (const std::int64_t mark : wanted_) same &= std::exchange(*known++, mark) == mark;
      if (!same) code = key.add(joined(row), line_of(row));
      key.codes.push_back(code);
    }
  }

 private:
  std::string joined(std::int64_t row) {
    std::string all;
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      const std::string text = cells_[columns_[i]].text(wanted_[i], row);
      if (i > 0 && (time_ || (!all.empty() && !text.empty()))) all += time_ ? ' ' : '/';
      all += text;
    }
    return floors_ ? std::string(to_minutes_(all)) : all;
  }

  const std::vector<ColumnCells>& cells_;
  const Columns& columns_;
  bool time_;
  bool floors_;
  ToMinutes to_minutes_;
  std::vector<std::int64_t> wanted_;  ///< The marks of the row at hand.
  int shift_ = 0;
  Codes codes_;                      ///< For each slot.
  std::vector<std::int64_t> marks_;  ///< `[slots, columns]`
};

/// Reads values from columns of any type.
class ValueReader {
 public:
  ValueReader(const Schema& schema, const std::vector<ColumnCells>& cells)
      : schema_(schema), cells_(cells), numbers_(schema.table, schema.values) {}

  std::span<double> read(Range rows, Records& records) {
    const std::int64_t width = std::ssize(schema_.values);
    values_.resize(rows.size() * width);
    for (std::int64_t place = 0; place < width; ++place) {
      if (cells_[schema_.values[place]].copy_numbers(rows, &values_[place], width, schema_.blank))
        continue;
      for (std::int64_t row = rows.begin; row < rows.end; ++row)
        values_[(row - rows.begin) * width + place] = parse(row, place, records);
    }
    return values_;
  }

 private:
  double parse(std::int64_t row, std::size_t place, Records& records) {
    const std::size_t column = schema_.values[place];
    const std::int64_t mark = cells_[column].mark(row);
    if (mark == ColumnCells::empty) return schema_.blank;
    const auto [known, added] = parsed_[place].try_emplace(mark);
    if (!added) return known->second;
    const std::string text = cells_[column].text(mark, row);
    const auto found = numbers_.parse(text, line_of(row), schema_.header[column]);
    if (!found)
      records.words.try_emplace(place,
                                Records::Word{line_of(row), text, schema_.names({column})[0]});
    return known->second = found.value_or(std::nan(""));
  }

  const Schema& schema_;
  const std::vector<ColumnCells>& cells_;
  NumberReader numbers_;
  std::vector<std::unordered_map<std::int64_t, double>> parsed_{schema_.values.size()};
  std::vector<double> values_;
};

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
  const std::vector<ColumnCells> cells = cells_of(table);
  std::deque<Row> preview;
  if (!memory.names.empty()) {
    Row& header = preview.emplace_back(Row{1, {}, cells.size()});
    for (const std::string& name : memory.names)
      header.cells.push_back(table.text.composed(trimmed(name), 0));
  }
  // A million cells tell as much as any more would.
  most = std::clamp<std::size_t>(1'000'000 / (cells.size() + 1), 3, most);
  for (std::int64_t row = 0; row < memory.rows && preview.size() < most; ++row) {
    Texts texts;
    for (const ColumnCells& column : cells) texts.push_back(column.text(column.mark(row), row));
    while (!texts.empty() && texts.back().empty()) texts.pop_back();
    if (!texts.empty()) preview.push_back({line_of(row), std::move(texts), cells.size()});
  }
  if (preview.empty()) table.fail(0, "there are no rows");
  return preview;
}

void read_memory_table(const Schema& schema, Records& records,
                       const std::function<void(std::span<double>)>& take) {
  const Input& input = schema.table.input;
  const std::int64_t count = input.memory->rows;
  if (count > most_rows) schema.table.fail(0, "the limit is 2 billion rows");
  const std::vector<ColumnCells> cells = cells_of(schema.table);
  if (schema.width() > cells.size()) schema.fail("the header does not fit the columns");
  std::map<std::size_t, KeyReader> keys;
  for (std::size_t key = 0; key < schema.keys.size(); ++key) {
    if (!schema.keys[key].empty()) keys.try_emplace(key, schema, cells, key);
  }
  ValueReader values(schema, cells);
  // Where rows have no keys, an empty one is a step or a node like any other.
  const auto is_blank = [&](std::int64_t row) {
    return !keys.empty() && std::ranges::all_of(cells, [row](auto& own) {
      return own.mark(row) == ColumnCells::empty;
    });
  };
  const std::int64_t block = 16 + 32'768 / (std::ssize(schema.values) + 1);
  for (Range rows; rows.end < count;) {
    rows.begin = rows.end;
    while (rows.end < std::min(count, rows.begin + block) && !is_blank(rows.end)) ++rows.end;
    if (rows.size() == 0) {
      records.blanks.push_back(records.count);
      ++rows.end;
      continue;
    }
    records.add_row(line_of(rows.begin));
    records.count += rows.size() - 1;
    for (auto& [key, reader] : keys) reader.add(rows, records.keys[key]);
    const std::span<double> own = values.read(rows, records);
    take ? take(own) : append(records.values, own);
    if (const ReadProgress& progress = input.draft.sources.progress)
      progress(input.path, static_cast<double>(rows.end) / static_cast<double>(count));
  }
}

}  // namespace halograph
