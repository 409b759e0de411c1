#include "harness.hpp"

/// Tables of signals, with their numbers, dates and time zones. Two bytes choose the flags.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace halograph;
  if (size < 2) return 0;
  const auto flag = [&](unsigned bit) { return (data[bit / 8] >> bit % 8 & 1U) != 0; };
  static const fuzz::File edges("source,target\n");
  const fuzz::File file(data + 2, size - 2);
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
  if (flag(8)) layout.times_across = true;
  if (flag(9)) layout.time_column = flag(7) ? "1,2" : flag(6) ? "1,2,3" : "1";
  if (flag(10)) layout.time_pattern = flag(7) ? "%G-%U-%u %I%p%z" : "%d/%b/%y %H%M%S.%f";
  if (flag(11)) layout.skipped_lines = {2, -1};
  if (flag(11)) layout.ignored_marks = {"p", "%"};
  if (flag(12)) layout.hour_ending = true;
  if (flag(13)) sources.covariate_columns = {"3"};
  if (flag(14)) sources.node_feature_columns = {"4"};
  if (flag(15)) sources.node_ids = file.path();
  fuzz::try_to_prepare(sources);
  return 0;
}
