#include "harness.hpp"

/// The input is what follows the banner's first word.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace halograph;
  const fuzz::File file("%%MatrixMarket " + std::string(data, data + size));
  Sources sources;
  (size % 2 == 0 ? sources.adjacency : sources.distances) = file.path();
  fuzz::try_to_prepare(sources);
  return 0;
}
