#include <csv.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <ostream>

#include <halograph/datasets/atomic_file.hpp>
#include <halograph/datasets/csv_writer.hpp>
#include <halograph/datasets/outputs.hpp>
#include <halograph/kernels/error.hpp>

#include "import/numbers.hpp"

namespace halograph {
namespace {

/// Quotes do not keep a spreadsheet from running a formula, but an apostrophe before it does.
std::string written(std::string cell) {
  if (cell.find_first_of("=+-@\t\r") == 0 && !plain_number(cell)) cell.insert(0, "'");
  if (cell.find_first_of(",;\" \t\r\n") == std::string::npos) return cell;
  std::string quoted(2 * cell.size() + 2, ' ');
  quoted.resize(csv_write(quoted.data(), quoted.size(), cell.data(), cell.size()));
  return quoted;
}

/// The shortest text that reads back as the same `T`. Only tiny and huge numbers get an exponent.
template <class T>
std::string cell_of(T value) {
  if (std::isnan(value)) return "";
  const double size = std::abs(value);
  if (size < 1e7 || size >= 1e21) return fmt::to_string(value);
  // With all of its whole digits, which the shortest text of a float would round to zeros.
  std::array<char, 48> text{};
  return {text.data(),
          std::to_chars(text.begin(), text.end(), value, std::chars_format::fixed).ptr};
}

void require_consistent(const Dataset& dataset) {
  if (dataset.sequences.size() > 1 && !dataset.independent)
    throw Error("write_long_table: a dataset of several sequences must be marked as independent");
  if (dataset.cadence.step < 1) throw Error("write_long_table: a dataset's step must be positive");
  for (const Sequence& sequence : dataset.sequences) {
    const Readings& readings = sequence.readings;
    if (readings.nodes() == sequence.nodes() && readings.features() == std::ssize(dataset.features))
      continue;
    throw Error(fmt::format(
        "write_long_table: {} has {} node ids and {} features, but readings for {} and {}",
        sequence.name.empty() ? "the series" : "sequence " + sequence.name, sequence.nodes(),
        dataset.features.size(), readings.nodes(), readings.features()));
  }
}

template <class T>
void write_rows(const Dataset& dataset, const Sequence& sequence, const std::vector<T>& values,
                const WriteRow& write) {
  const std::int64_t features = std::ssize(dataset.features);
  const std::int64_t each_step = sequence.nodes() * features;
  std::vector<std::string> row(2 + features);
  if (dataset.independent) row.push_back(sequence.name);
  for (std::int64_t step = 0; step < sequence.steps(); ++step) {
    auto value = values.begin() + step * each_step;
    if (std::all_of(value, value + each_step, [](T one) { return std::isnan(one); })) continue;
    row[0] = dataset.cadence.format(dataset.cadence.advance(sequence.start, step));
    for (const std::string& id : sequence.node_ids) {
      row[1] = id;
      for (std::int64_t i = 0; i < features; ++i) row[2 + i] = cell_of(*value++);
      write(row);
    }
  }
}

}  // namespace

std::string format_cell(float value) { return cell_of(value); }
std::string format_cell(double value) { return cell_of(value); }

std::string column_beside(const std::vector<std::string>& keys, const std::string& feature) {
  return feature == "sequence" || std::ranges::count(keys, feature) > 0 ? feature + "_value"
                                                                        : feature;
}

void write_csv(const std::filesystem::path& path,
               const std::function<void(const WriteRow&)>& produce) {
  require_fitting_name(path, OutputKind::table);
  write_atomically(path, [&](std::ostream& out) {
    produce([&](const std::vector<std::string>& cells) {
      for (std::size_t i = 0; i < cells.size(); ++i) {
        out << (i > 0 ? "," : "") << written(cells[i]);
      }
      out << '\n';
    });
  });
}

void write_long_table(const Dataset& dataset, const std::filesystem::path& path) {
  require_consistent(dataset);
  write_csv(path, [&](const WriteRow& write) {
    std::vector<std::string> row = {"time", "node"};
    for (const std::string& feature : dataset.features)
      row.push_back(column_beside({"time", "node"}, feature));
    if (dataset.independent) row.emplace_back("sequence");
    write(row);
    for (const Sequence& sequence : dataset.sequences) {
      std::visit([&](const auto& values) { write_rows(dataset, sequence, values, write); },
                 *sequence.readings.share_all());
    }
  });
}

}  // namespace halograph
