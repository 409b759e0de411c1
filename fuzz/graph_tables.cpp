#include "harness.hpp"

/// Edges, distances, events, coordinates and matrices as text. The first byte chooses which.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace halograph;
  if (size == 0) return 0;
  const auto flag = [&](unsigned bit) { return (data[0] >> bit & 1U) != 0; };
  static const fuzz::File signals("time,a,b,c\n0,1,2,3\n1,4,5,6\n");
  const fuzz::File file(data + 1, size - 1);
  Sources sources;
  const std::array kinds = {&sources.edges, &sources.distances, &sources.adjacency,
                            &sources.coordinates, &sources.events};
  *kinds[(data[0] & 7U) % kinds.size()] = file.path();
  if (!sources.events.empty()) sources.layout.step = "1d";
  if (sources.events.empty() && flag(3)) sources.signals = signals.path();
  if (!sources.coordinates.empty() && flag(4)) sources.radius = 5;
  sources.unweighted = flag(7);
  sources.drop_unknown_nodes = flag(4);
  fuzz::try_to_prepare(sources);
  return 0;
}
