#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include <halograph/train/pgt_weights.hpp>

namespace halograph {
namespace {

std::vector<Parameter> parameters_of(const std::vector<PgtLayer>& layers) {
  std::vector<Parameter> all;
  for (const PgtLayer& layer : layers)
    all.insert(all.end(), layer.parameters().begin(), layer.parameters().end());
  std::set<std::string_view> names;
  for (const Parameter& parameter : all) {
    if (!names.insert(parameter.name).second)
      throw Error(
          fmt::format("two layers have a parameter {}: give them different names", parameter.name));
  }
  return all;
}

std::vector<float>& values_of(std::vector<Weight>& weights, const std::string& name) {
  return std::find_if(weights.begin(), weights.end(),
                      [&](const Weight& weight) { return weight.name == name; })
      ->values;
}

void require_fit(const PgtLayer::Piece& piece, const Weight& given) {
  if (given.shape != piece.shape || std::ssize(given.values) != element_count(piece.shape)) {
    throw Error(fmt::format("PyTorch's {} has shape {}, but this layer's would have {}", piece.name,
                            to_string(given.shape), to_string(piece.shape)));
  }
  if (!given.finite()) throw Error(fmt::format("PyTorch's {} holds NaN or infinity", piece.name));
}

}  // namespace

std::vector<Weight> to_pgt(const std::vector<PgtLayer>& layers) {
  std::vector<Weight> ours = read_weights(parameters_of(layers));
  std::vector<Weight> theirs;
  for (const PgtLayer& layer : layers) {
    for (const PgtLayer::Piece& piece : layer.pieces()) {
      theirs.push_back({piece.name, piece.shape, std::vector<float>(element_count(piece.shape))});
      if (piece.spare || piece.parameter.empty()) continue;
      const std::vector<float>& values = values_of(ours, piece.parameter);
      for (std::size_t i = 0; i < piece.elements.size(); ++i)
        theirs.back().values[i] = values[piece.elements[i]];
    }
  }
  return theirs;
}

void from_pgt(const std::vector<PgtLayer>& layers, const std::vector<Weight>& state_dict) {
  const std::vector<Parameter> parameters = parameters_of(layers);
  std::vector<Weight> ours = read_weights(parameters);
  for (Weight& weight : ours) std::fill(weight.values.begin(), weight.values.end(), 0);
  std::map<std::string, const Weight*> unused;
  for (const Weight& given : state_dict) unused[given.name] = &given;
  for (const PgtLayer& layer : layers) {
    for (const PgtLayer::Piece& piece : layer.pieces()) {
      const auto found = unused.extract(piece.name);
      if (!found) {
        throw Error(
            fmt::format("PyTorch's weights lack {}{}. Is hops its K - 1?", piece.name,
                        unused.empty() ? "" : ", but have such names as " + unused.begin()->first));
      }
      require_fit(piece, *found.mapped());
      if (piece.parameter.empty()) continue;
      std::vector<float>& values = values_of(ours, piece.parameter);
      for (std::size_t i = 0; i < piece.elements.size(); ++i)
        values[piece.elements[i]] += found.mapped()->values[i];
    }
  }
  if (!unused.empty())
    throw Error(
        fmt::format("no layer takes PyTorch's {}. Is a layer left out, and is hops its K - 1?",
                    unused.begin()->first));
  write_weights(parameters, ours);
}

}  // namespace halograph
