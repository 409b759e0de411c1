#include "import/limits.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "import/messages.hpp"
#include "store/memory_limit.hpp"

namespace halograph {

void check_expansion(const std::filesystem::path& path, double packed, double unpacked) {
  const double excess = unpacked - 16 * 0x1p20;
  if (excess <= 100 * packed) return;
  // A byte of short rows can take 32 in memory.
  const int ratio = 32 * unpacked > memory_limit() ? 100 : 300;
  if (excess <= ratio * packed) return;
  fail_at(path, 0,
          fmt::format("it expands to more than the limit of 16 MiB plus {} times its compressed "
                      "size. If it is real data, save it without compression",
                      ratio));
}

void check_memory(const std::filesystem::path& path, double bytes, std::string_view what,
                  std::string_view way_out) {
  const double most = memory_limit();
  if (bytes <= most) return;
  fail_at(path, 0,
          fmt::format("{} need {:.1f} GiB of memory, but the limit here is {:.1f} GiB: {}", what,
                      bytes / 0x1p30, most / 0x1p30, way_out));
}

void check_grid(const std::filesystem::path& path, double cells, double given) {
  if (cells > std::max(1e8, 1000 * given)) {
    fail_at(path, 0,
            fmt::format("its steps and nodes make {:.0f} readings, of which it gives {:.0f}. Past "
                        "100 million, the limit is 1,000 for each one given: give a longer --step",
                        cells, given));
  }
  // The file's rows and the grid are held side by side.
  check_memory(path, 2 * sizeof(float) * cells, fmt::format("{:.0f} readings", cells),
               "give a longer --step");
}

}  // namespace halograph
