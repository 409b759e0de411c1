#include <curl/curl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/sha.h>

#include <cstdlib>
#include <fstream>

#include <halograph/datasets/atomic_file.hpp>
#include <halograph/datasets/fetch.hpp>
#include <halograph/kernels/error.hpp>

namespace halograph {
namespace {

namespace fs = std::filesystem;

fs::path usual_cache() {
  const char* cache = std::getenv("XDG_CACHE_HOME");
  if (cache != nullptr && cache[0] == '/') return fs::path(cache) / "halograph";
  const char* home = std::getenv("HOME");
  if (home == nullptr || home[0] == '\0')
    throw Error("there is no home folder to keep downloads in: give --cache");
  return fs::path(home) / ".cache/halograph";
}

std::string sha256_of(const std::string& bytes) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest.data());
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

bool is_cached(const fs::path& path, const PublicSet& set) {
  if (!fs::is_regular_file(path) || static_cast<std::int64_t>(fs::file_size(path)) != set.bytes)
    return false;
  std::string bytes(set.bytes, '\0');
  return std::ifstream(path, std::ios::binary).read(bytes.data(), set.bytes) &&
         sha256_of(bytes) == set.sha256;
}

/// libcurl knows the place on the system that built it, and the wheel takes it to others.
const char* find_certificates(CURL* handle) {
  const char* named = std::getenv("SSL_CERT_FILE");
  const char* usual = nullptr;
  curl_easy_getinfo(handle, CURLINFO_CAINFO, &usual);
  for (const char* path : {named, usual, "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (std::error_code ignored; path != nullptr && fs::is_regular_file(path, ignored)) return path;
  }
  return nullptr;
}

struct Download {
  const PublicSet& set;
  const ReadProgress& progress;
  std::string bytes{};
  std::exception_ptr failure{};

  /// No exception may pass through the library.
  static std::size_t receive(char* data, std::size_t /*one*/, std::size_t size, void* state) {
    auto& self = *static_cast<Download*>(state);
    try {
      if (std::ssize(self.bytes.append(data, size)) > self.set.bytes) {
        throw Error(
            fmt::format("the server sends more than the {} bytes of {}, so nothing was kept",
                        self.set.bytes, self.set.name));
      }
      if (self.progress)
        self.progress(self.set.name,
                      static_cast<double>(self.bytes.size()) / static_cast<double>(self.set.bytes));
      return size;
    } catch (...) {
      self.failure = std::current_exception();
      return 0;
    }
  }
};

std::string download(const std::string& url, const PublicSet& set, const ReadProgress& progress) {
  const std::unique_ptr<CURL, void (*)(CURL*)> handle(curl_easy_init(), curl_easy_cleanup);
  if (!handle) throw Error("cannot start libcurl");
  const auto option = [&](CURLoption name, auto value) {
    const CURLcode status = curl_easy_setopt(handle.get(), name, value);
    if (status != CURLE_OK)
      throw Error(fmt::format("cannot set up libcurl: {}", curl_easy_strerror(status)));
  };
  Download state{set, progress};
  std::array<char, CURL_ERROR_SIZE> cause{};
  option(CURLOPT_URL, url.c_str());
  option(CURLOPT_PROTOCOLS_STR, "http,https");
  if (const char* certificates = find_certificates(handle.get()))
    option(CURLOPT_CAINFO, certificates);
  option(CURLOPT_FOLLOWLOCATION, 1L);
  option(CURLOPT_MAXREDIRS, 5L);
  option(CURLOPT_FAILONERROR, 1L);
  option(CURLOPT_CONNECTTIMEOUT, 30L);
  option(CURLOPT_LOW_SPEED_LIMIT, 100L);
  option(CURLOPT_LOW_SPEED_TIME, 60L);
  option(CURLOPT_ERRORBUFFER, cause.data());
  option(CURLOPT_WRITEFUNCTION, &Download::receive);
  option(CURLOPT_WRITEDATA, &state);
  const CURLcode status = curl_easy_perform(handle.get());
  if (state.failure) std::rethrow_exception(state.failure);
  if (status == CURLE_OK) return std::move(state.bytes);
  throw Error(fmt::format(
      "cannot download {}: {}. A copy from elsewhere can be given to `halograph prepare --pgt`",
      url, cause[0] == '\0' ? curl_easy_strerror(status) : cause.data()));
}

}  // namespace

const std::vector<PublicSet>& public_sets() {
  static const std::vector<PublicSet> sets = {
      {"chickenpox", "b4fc8e12d507b6a5adb7249bbe9a32ae4323e60e",
       "724b48cfb274b2ecbb855bdb99b970b5ef9dd3671694fa477435dc1e08293735", 220'340,
       "weekly cases in 20 Hungarian counties"},
      {"england_covid", "97a3678567651ff183d11ad48699fbc4f3cfde81",
       "497056cc4585b58951fd5cd17554fe0c535f68ea0c907a5b5727ae30e3913450", 1'436'945,
       "daily cases in 129 regions, with a graph for each day"},
      {"montevideo_bus", "7a3ebadec6296bc671007d9f1b49fdf6f9489109",
       "37d9c6286d474077b5c05173c1570c4da42c387013116daa8862c7a6cab86a75", 3'131'884,
       "passengers at 675 bus stops"},
      {"pedalme_london", "2efcf106caa57b78cfe738c4eaeb61e027d0937d",
       "8c42b893441901fb805c4f0f937543d5bb9297884ac3dec7622a3e9f7c35a79b", 17'156,
       "bicycle deliveries in 15 parts of London"},
      {"twitter_tennis_rg17", "0c0326a2b42f01f9c19ebe2cb7ba14f91e9bdec8",
       "1f9c3501a96881bbc26c899483c3fce73f36081f2df29d91fcd33c6dc4edf9c8", 1'982'751,
       "mentions among 1,000 accounts, with a graph for each step"}};
  return sets;
}

const PublicSet& public_set(const std::string& name) {
  std::vector<std::string> names;
  for (const PublicSet& set : public_sets()) {
    if (set.name == name) return set;
    names.push_back(set.name);
  }
  throw Error(fmt::format(
      "{}: the sets are {}",
      name.empty() ? "give a public set's name" : "there is no public set '" + name + "'",
      fmt::join(names, ", ")));
}

fs::path fetch(const PublicSet& set, const FetchOptions& options) {
  const fs::path folder = options.cache.empty() ? usual_cache() : options.cache;
  fs::path path = folder / (set.name + ".json");
  if (is_cached(path, set)) return path;
  std::error_code fault;
  fs::create_directories(folder, fault);
  if (fault) throw Error(fmt::format("cannot make {}: {}", folder.string(), fault.message()));
  const std::string url = fmt::format(
      "{}/{}/dataset/{}.json", options.mirror.substr(0, options.mirror.find_last_not_of('/') + 1),
      set.commit, set.name);
  const std::string bytes = download(url, set, options.progress);
  if (const std::string found = sha256_of(bytes); found != set.sha256) {
    throw Error(fmt::format("{} has the SHA-256 checksum {} instead of {}, so it was not kept", url,
                            found, set.sha256));
  }
  write_atomically(path, [&](std::ostream& out) { out << bytes; });
  return path;
}

}  // namespace halograph
