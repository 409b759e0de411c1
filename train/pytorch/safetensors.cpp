#include <fmt/format.h>

#include <Eigen/Core>
#include <bit>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <utility>

#include <halograph/datasets/atomic_file.hpp>
#include <halograph/train/safetensors.hpp>

// A file is the length of a JSON header in 8 bytes, that header, and the tensors' bytes with no
// gap.
namespace halograph {
namespace {

using Json = nlohmann::json;

static_assert(std::endian::native == std::endian::little);

/// The format's own limit.
constexpr std::uint64_t longest_header = 100'000'000;

template <class T>
std::vector<float> read_as(std::istream& in, std::int64_t count) {
  std::vector<T> stored(count);
  in.read(reinterpret_cast<char*>(stored.data()), count * sizeof(T));
  std::vector<float> values;
  values.reserve(count);
  for (const T value : stored) values.push_back(static_cast<float>(value));
  return values;
}

struct Type {
  std::uint64_t bytes;
  std::vector<float> (*read)(std::istream&, std::int64_t);
};

const Type& type_of(const std::string& tensor, const std::string& name) {
  static const std::map<std::string, Type> types = {{"F32", {4, read_as<float>}},
                                                    {"F64", {8, read_as<double>}},
                                                    {"F16", {2, read_as<Eigen::half>}},
                                                    {"BF16", {2, read_as<Eigen::bfloat16>}},
                                                    {"I64", {8, read_as<std::int64_t>}}};
  if (types.contains(name)) return types.at(name);
  throw Error(fmt::format("{} is of type {}, not F32, F64, F16, BF16 or I64", tensor, name));
}

template <class T>
std::vector<T> whole_numbers(const Json& list) {
  if (list.is_array() &&
      std::all_of(list.begin(), list.end(), std::mem_fn(&Json::is_number_unsigned)))
    return list;
  throw Error("its header has a shape or an offset that is not a whole number");
}

std::vector<Weight> read_tensors(std::istream& in, std::uint64_t size) {
  std::uint64_t length = 0;
  in.read(reinterpret_cast<char*>(&length), sizeof length);
  if (!in || length > std::min(size - sizeof length, longest_header)) {
    throw Error(
        "it is cut short, or not a safetensors file. Write one with safetensors.torch.save_file, "
        "not torch.save");
  }
  std::string text(length, ' ');
  in.read(text.data(), std::ssize(text));
  const Json header = Json::parse(text);
  if (!header.is_object()) throw Error("its header is not a JSON object");
  const std::uint64_t first = sizeof length + length;
  std::uint64_t left = size - first;
  std::vector<Weight> weights;
  for (const auto& [name, entry] : header.items()) {
    if (name == "__metadata__") continue;
    const Type& type = type_of(name, entry.at("dtype"));
    const Shape shape = whole_numbers<std::int64_t>(entry.at("shape"));
    const auto place = whole_numbers<std::uint64_t>(entry.at("data_offsets"));
    const std::uint64_t bytes = element_count(shape) * type.bytes;
    if (place.size() != 2 || place[1] > size - first || bytes > std::min(left, place[1]) ||
        place[1] - bytes != place[0])
      throw Error(fmt::format("it is damaged or cut short at {}", name));
    left -= bytes;
    in.seekg(static_cast<std::streamoff>(first + place[0]));
    weights.push_back({name, shape, type.read(in, element_count(shape))});
  }
  if (!in || left > 0) throw Error("its size is not that of its tensors");
  return weights;
}

}  // namespace

std::vector<Weight> load_safetensors(const std::filesystem::path& path) {
  std::string why;
  try {
    std::ifstream in(path, std::ios::binary);
    if (!in) throw Error(std::generic_category().message(errno));
    return read_tensors(in, std::filesystem::file_size(path));
  } catch (const Json::exception&) {
    why = "its header is damaged";
  } catch (const std::filesystem::filesystem_error& fault) {
    why = fault.code().message();
  } catch (const Error& fault) {
    why = fault.what();
  }
  throw Error(fmt::format("cannot read {}: {}", path.string(), why));
}

void save_safetensors(const std::vector<Weight>& weights, const std::filesystem::path& path) {
  Json header = Json::object();
  std::size_t end = 0;
  for (const auto& [name, shape, values, stored] : weights) {
    if (header.contains(name) || std::ssize(values) != element_count(shape))
      throw Error(fmt::format("{} is given twice, or its values do not fit its shape", name));
    const std::size_t begin = std::exchange(end, end + values.size() * sizeof(float));
    header[name] = {{"dtype", "F32"}, {"shape", shape}, {"data_offsets", {begin, end}}};
  }
  std::string text = header.dump();
  text.resize((text.size() + 7) / 8 * 8, ' ');
  write_atomically(path, [&](std::ostream& out) {
    const std::uint64_t length = text.size();
    out.write(reinterpret_cast<const char*>(&length), sizeof length) << text;
    for (const Weight& weight : weights)
      out.write(reinterpret_cast<const char*>(weight.values.data()),
                std::ssize(weight.values) * sizeof(float));
  });
}

}  // namespace halograph
