#include <halograph/datasets/fetch.hpp>

#include "datasets/loopback_server.hpp"
#include "datasets/reading.hpp"

namespace halograph::test {
namespace {

using Fetch = Reading;

// The checksum is the standard's own example.
const PublicSet abc{"abc", "0a1b",
                    "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad", 3};
const std::string abc_path = "/0a1b/dataset/abc.json";

TEST_F(Fetch, DownloadsOnceUnlessTheCacheIsDamaged) {
  const LoopbackServer server(abc_path, "abc");
  const FetchOptions options{server.url(), folder / "new/cache"};
  EXPECT_EQ(read_file(fetch(abc, options)), "abc");
  EXPECT_EQ(read_file(fetch(abc, options)), "abc");
  EXPECT_EQ(server.requests(), 1);
  folder.write("new/cache/abc.json", "abd");
  EXPECT_EQ(read_file(fetch(abc, options)), "abc");
  EXPECT_EQ(server.requests(), 2);
}

TEST_F(Fetch, KeepsNothingButTheRightFile) {
  for (const auto& fault : std::vector<std::array<std::string, 3>>{{abc_path, "abd", "checksum"},
                                                                   {abc_path, "ab", "checksum"},
                                                                   {abc_path, "abcd", "more than"},
                                                                   {"/other", "abc", "404"}}) {
    const LoopbackServer server(fault[0], fault[1]);
    EXPECT_TRUE(refuses(
        [&] {
          std::ignore = fetch(abc, {server.url(), folder.path()});
        },
        {fault[2]}));
    EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
  }
}

TEST_F(Fetch, KnowsTheChecksumsOfTheRealSets) {
  HALOGRAPH_NEEDS_REAL_DATA();
  for (const PublicSet& set : public_sets()) {
    const std::string content = read_file(real_data("pgt/" + set.name + ".json"));
    const LoopbackServer server("/" + set.commit + "/dataset/" + set.name + ".json", content);
    EXPECT_TRUE(read_file(fetch(set, {server.url(), folder.path()})) == content) << set.name;
  }
}

}  // namespace
}  // namespace halograph::test
