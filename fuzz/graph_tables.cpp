#include "harness.hpp"

/// Edges, distances, events, trips, coordinates, matrices and attributes as text. The first byte
/// chooses which.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace halograph;
  if (size == 0) return 0;
  const auto flag = [&](unsigned bit) { return (data[0] >> bit & 1U) != 0; };
  static const fuzz::File signals("time,a,b,c\n0,1,2,3\n1,4,5,6\n");
  const fuzz::File file(data + 1, size - 1);
  Sources sources;
  const std::array kinds = {&sources.edges,         &sources.distances, &sources.adjacency,
                            &sources.coordinates,   &sources.events,    &sources.trips,
                            &sources.node_features, &sources.covariates};
  *kinds[(data[0] & 7U) % kinds.size()] = file.path();
  const bool events = !sources.events.empty() || !sources.trips.empty();
  const bool attributes = !sources.node_features.empty() || !sources.covariates.empty();
  if (events) sources.layout.step = flag(3) ? "5min" : "1d";
  if (attributes || (!events && flag(3))) sources.signals = signals.path();
  if (attributes) sources.correlation = 1;
  if (!sources.signals.empty() && flag(7)) {
    static const fuzz::File dated("time;a;b;Total\n13/03/2024 01:00;1,5;2;3,5\n");
    sources.signals = dated.path();
    sources.layout = {.step = "1h",
                      .decimal = DecimalMark::comma,
                      .time_zone = "Europe/Berlin",
                      .encoding = "windows-1252"};
    if (flag(3) && !sources.covariates.empty())
      sources.layout.others = {{.time_zone = "Asia/Tokyo", .file = "covariates"}};
  }
  if (flag(5)) sources.edge_features = {"4"};
  (events ? sources.drop_blank_ends : sources.trim_to_graph) = flag(6);
  sources.undirected = !events && flag(6) && flag(4);
  if (!sources.coordinates.empty() && flag(4)) sources.radius = 5;
  sources.unweighted = flag(7);
  sources.drop_unknown_nodes = flag(4);
  fuzz::try_to_prepare(sources);
  return 0;
}
