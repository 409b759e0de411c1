#include "harness.hpp"

/// The layouts of PyTorch Geometric Temporal's JSON files.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace halograph;
  const fuzz::File file(data, size);
  Sources sources;
  sources.pgt = file.path();
  fuzz::try_to_prepare(sources);
  return 0;
}
