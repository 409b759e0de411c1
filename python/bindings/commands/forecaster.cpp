#include <halograph/tasks/forecast/forecaster.hpp>

#include "commands/commands.hpp"

namespace halograph::python {
namespace {

template <class T>
using Flat = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

template <class T>
std::vector<T> values_of(const Flat<T>& array) {
  return {array.data(), array.data() + array.size()};
}

Snapshot graph_of(std::int64_t nodes, const Flat<std::int32_t>& sources,
                  const Flat<std::int32_t>& targets, const Flat<double>& weights,
                  const Flat<std::int32_t>& types) {
  const std::size_t count = sources.size();
  if (targets.size() != count || weights.size() != count || types.size() != count)
    throw nb::value_error("the edges' columns differ in length");
  std::vector<Edge> edges(count);
  for (std::size_t i = 0; i < count; ++i)
    edges[i] = {NodeId{sources(i)}, NodeId{targets(i)}, weights(i), types(i)};
  return {nodes, edges, "`edges`"};
}

void make(Forecaster* self, const std::filesystem::path& model, const std::string& device,
          int precision, int threads, const std::vector<std::string>& node_ids,
          const std::optional<Snapshot>& graph, const std::vector<double>& node_features) {
  new (self) Forecaster(load_model(model), {device, static_cast<Precision>(precision), threads,
                                            node_ids, graph, node_features});
}

nb::tuple forecast_of(Forecaster& self, int steps, const Flat<double>& known) {
  Forecast made = without_gil([&] { return self.forecast(steps, values_of(known)); });
  return nb::make_tuple(array_of(std::move(made.times)), made.columns,
                        array_of(std::move(made.values)));
}

}  // namespace

// Python's class holds a lock around each call.
void bind_forecaster(nb::module_& module) {
  using namespace nb::literals;
  const nb::call_guard<nb::gil_scoped_release> released;
  nb::class_<Snapshot>(module, "Graph").def(nb::new_(&graph_of));
  nb::dict precisions;
  precisions["auto"] = static_cast<int>(Precision::automatic);
  precisions["fp32"] = static_cast<int>(Precision::fp32);
  precisions["tf32"] = static_cast<int>(Precision::tf32);
  precisions["bf16"] = static_cast<int>(Precision::bf16);
  module.attr("precisions") = precisions;
  nb::class_<Forecaster>(module, "Forecaster")
      .def("__init__", make, "model"_a, "device"_a, "precision"_a, "threads"_a, "node_ids"_a,
           "graph"_a.none(), "node_features"_a, released)
      .def_prop_ro("node_ids", &Forecaster::node_ids)
      .def_prop_ro("next_time", &Forecaster::next_time)
      .def_prop_ro("ready", &Forecaster::ready)
      .def(
          "push",
          [](Forecaster& self, std::int64_t time, const Flat<double>& readings,
             const std::optional<Snapshot>& graph) {
            without_gil([&] { self.push(time, values_of(readings), graph); });
          },
          "time"_a, "readings"_a, "graph"_a.none())
      .def("set_covariates", &Forecaster::set_covariates, released)
      .def("forecast", forecast_of)
      .def("save", &Forecaster::save, released)
      .def("load", &Forecaster::load, released);
}

}  // namespace halograph::python
