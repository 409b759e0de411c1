#include <csv.h>
#include <fmt/format.h>

#include <ostream>

#include <halograph/datasets/atomic_file.hpp>
#include <halograph/datasets/csv_writer.hpp>

#include "readers/numbers.hpp"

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

}  // namespace

void write_csv(const std::filesystem::path& path,
               const std::function<void(const WriteRow&)>& produce) {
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
  write_csv(path, [&](const WriteRow& write) {
    std::vector<std::string> row = {"time", "node"};
    row.insert(row.end(), dataset.features.begin(), dataset.features.end());
    if (dataset.independent) row.emplace_back("sequence");
    write(row);
    for (const Sequence& sequence : dataset.sequences) {
      const std::vector<float> values = sequence.readings.read_all();
      auto value = values.begin();
      if (dataset.independent) row.back() = sequence.name;
      for (std::int64_t step = 0; step < sequence.steps(); ++step) {
        row[0] = dataset.cadence.format(dataset.cadence.advance(sequence.start, step));
        for (const std::string& id : sequence.node_ids) {
          row[1] = id;
          for (std::size_t i = 0; i < dataset.features.size(); ++i) {
            row[2 + i] = fmt::to_string(*value++);
          }
          write(row);
        }
      }
    }
  });
}

}  // namespace halograph
