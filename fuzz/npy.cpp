#include "harness.hpp"

/// A byte that chooses the array's use, and then its header, a line end and its values.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace halograph;
  if (size == 0) return 0;
  const std::string rest(data + 1, data + size);
  const std::size_t header = rest.find('\n') + 1;
  // With the top bit set, the version and the header's length are the input's too.
  const std::string start = {1, 0, static_cast<char>(header % 256),
                             static_cast<char>(header / 256)};
  static const fuzz::File edges("source,target\n");
  const fuzz::File file("\x93NUMPY" + (data[0] < 128 ? start : "") + rest);
  Sources sources;
  const std::array kinds = {&sources.signals, &sources.adjacency, &sources.distances};
  *kinds[data[0] % kinds.size()] = file.path();
  if (!sources.signals.empty()) sources.edges = edges.path();
  fuzz::try_to_prepare(sources);
  return 0;
}
