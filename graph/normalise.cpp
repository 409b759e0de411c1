#include <cmath>

#include <halograph/graph/normalise.hpp>

namespace halograph {
namespace {

double ratio(double weight, double degree) { return degree > 0 ? weight / degree : 0; }

}  // namespace

Coefficients normalise(const Snapshot& snapshot, Normalisation normalisation) {
  using enum Normalisation;
  const bool laplacian = normalisation == scaled_laplacian || normalisation == pgt_laplacian;
  const bool adds_loops = normalisation == gcn || normalisation == pgt_gcn;
  Coefficients result;
  if (adds_loops) result.loops.assign(snapshot.nodes(), 1);
  std::vector<double> in(snapshot.nodes());
  std::vector<double> out(snapshot.nodes());

  result.edges.reserve(snapshot.edges().size());
  for (const Edge& edge : snapshot.edges()) {
    const bool loop = edge.source == edge.target;
    if (loop && adds_loops) result.loops[number(edge.source)] = 0;
    result.edges.push_back(loop && laplacian ? 0 : edge.weight);
    out[number(edge.source)] += result.edges.back();
    in[number(edge.target)] += normalisation == mean_in ? 1 : result.edges.back();
  }
  if (normalisation == pgt_gcn) out = in;
  if (normalisation == pgt_laplacian) in = out;
  for (std::size_t node = 0; node < result.loops.size(); ++node) {
    in[node] += result.loops[node];
    out[node] += result.loops[node];
    result.loops[node] = ratio(result.loops[node], std::sqrt(in[node]) * std::sqrt(out[node]));
  }
  if (normalisation == none) return result;

  for (std::size_t i = 0; i < result.edges.size(); ++i) {
    const double leaving = out[number(snapshot.edges()[i].source)];
    const double arriving = in[number(snapshot.edges()[i].target)];
    double degree = std::sqrt(leaving) * std::sqrt(arriving);
    if (normalisation == walk_in || normalisation == spread_in || normalisation == mean_in)
      degree = arriving;
    if (normalisation == walk_out || normalisation == spread_out) degree = leaving;
    result.edges[i] = ratio(result.edges[i], degree) * (laplacian ? -1 : 1);
  }
  return result;
}

}  // namespace halograph
