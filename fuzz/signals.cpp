#include "harness.hpp"

/// Tables of signals, with their numbers, dates and time zones. The first byte chooses the flags.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace halograph;
  if (size == 0) return 0;
  const auto flag = [&](unsigned bit) { return (data[0] >> bit & 1U) != 0; };
  static const fuzz::File edges("source,target\n");
  const fuzz::File file(data + 1, size - 1);
  Sources sources;
  sources.signals = file.path();
  sources.edges = edges.path();
  TableLayout& layout = sources.layout;
  if (flag(0)) layout.node_column = flag(7) ? "2" : "id";
  if (flag(1)) layout.sequence_column = "run";
  if (flag(2)) layout.step = flag(7) ? "1mo" : "1h";
  if (flag(3)) layout.time_zone = "Europe/Berlin";
  if (flag(4)) layout.date_order = DateOrder::day_first;
  if (flag(5)) layout.combine = Combine::sum;
  if (flag(6)) layout.absent = flag(7) ? Absent::zero : Absent::missing;
  if (flag(7) && flag(4)) layout.encoding = "shift_jis";
  fuzz::try_to_prepare(sources);
  return 0;
}
