#include <csv.h>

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

}  // namespace halograph
