#include <halograph/train/safetensors.hpp>

#include "harness.hpp"

/// The header, a line end, and the tensors' bytes. Without a line end, the whole file.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  std::string content(data, data + size);
  const std::uint64_t length = content.find('\n') + 1;
  if (length > 0) content.insert(0, reinterpret_cast<const char*>(&length), sizeof length);
  try {
    std::ignore = halograph::load_safetensors(halograph::fuzz::File(content).path());
  } catch (const halograph::Error&) {
    // A refusal is no finding.
  }
  return 0;
}
