#include <halograph/train/safetensors.hpp>

#include "support/compare.hpp"
#include "support/files.hpp"

namespace halograph::test {
namespace {

using namespace std::string_literals;

std::string file_of(const std::string& header, const std::string& bytes) {
  const std::uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + header + bytes;
}

std::string one_tensor(const std::string& type, const std::string& shape,
                       const std::string& place) {
  return R"({"w":{"dtype":")" + type + R"(","shape":)" + shape + R"(,"data_offsets":)" + place +
         "}}";
}

TEST(Safetensors, NarrowFloatsAndEmptyTensorsAreRead) {
  const Folder folder;
  const std::string header = R"({"__metadata__":{"format":"pt"},
      "half":{"dtype":"F16","shape":[2],"data_offsets":[2,6]},
      "none":{"dtype":"F32","shape":[0,3],"data_offsets":[6,6]},
      "brain":{"dtype":"BF16","shape":[],"data_offsets":[0,2]}}  )";
  const std::vector<Weight> expected = {
      {"brain", {}, {-2.5}}, {"half", {2}, {1, 0.5}}, {"none", {0, 3}, {}}};
  EXPECT_TRUE(load_safetensors(folder.write("in", file_of(header, "\x20\xc0\x00\x3c\x00\x38"s))) ==
              expected);
  save_safetensors(expected, folder / "out");
  EXPECT_TRUE(load_safetensors(folder / "out") == expected);
}

TEST(Safetensors, ADamagedOrForeignFileIsRefusedByName) {
  const Folder folder;
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "cut short"},
      {"PK\3\4 as torch.save starts", "save_file"},
      {file_of("{", ""), "header"},
      {file_of("[1]", ""), "header"},
      {file_of(one_tensor("U8", "[4]", "[0,4]"), "1234"), "U8"},
      {file_of(one_tensor("F32", "[2]", "[0,8]"), "1234"), "cut short"},
      {file_of(one_tensor("F32", "[1]", "[0,4]"), "12345"), "size"},
      {file_of(one_tensor("F32", "[1.5]", "[0,4]"), "1234"), "whole number"},
      {file_of(one_tensor("F32", "[1000000000000]", "[0,4]"), "1234"), "damaged"}};
  for (const auto& [content, cause] : cases) {
    const auto path = folder.write("bad", content);
    EXPECT_TRUE(refuses([&] { std::ignore = load_safetensors(path); }, {"bad", cause}));
  }
}

}  // namespace
}  // namespace halograph::test
