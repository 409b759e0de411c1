#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include <halograph/core/op.hpp>

#include "bindings.hpp"
#include "cells/layer.hpp"

// Tensors come as DLPack's capsules, which stay the caller's.
namespace halograph::python {
namespace {

using namespace nb::literals;

using Capsules = std::vector<std::optional<nb::capsule>>;
using EdgeIndex = nb::ndarray<const std::int64_t, nb::shape<2, -1>, nb::c_contig, nb::device::cpu>;
using EdgeWeight = nb::ndarray<nb::ro, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

/// A graph is of use only in the engine that made it.
struct EnginesGraph {
  std::shared_ptr<Engine> engine;
  std::shared_ptr<Graph> graph;
};

Foreign tensors_of(const Capsules& capsules) {
  Foreign tensors;
  for (const auto& capsule : capsules) {
    void* tensor = capsule ? PyCapsule_GetPointer(capsule->ptr(), "dltensor") : nullptr;
    if (capsule && tensor == nullptr) throw nb::python_error();
    tensors.push_back(static_cast<const DLManagedTensor*>(tensor));
  }
  return tensors;
}

// NOLINTNEXTLINE(performance-no-int-to-ptr): that is how PyTorch gives it.
void* stream_at(std::uintptr_t address) { return reinterpret_cast<void*>(address); }

EnginesGraph find_graph(const std::shared_ptr<Engine>& engine, std::int64_t nodes,
                        const std::optional<EdgeIndex>& index,
                        const std::optional<EdgeWeight>& weight) {
  GivenEdges edges{nodes, {}, {}};
  if (index) edges.index = {index->data(), index->size()};
  if (weight) {
    const bool real =
        weight->dtype() == nb::dtype<float>() || weight->dtype() == nb::dtype<double>();
    if (!real || 2 * weight->size() != edges.index.size())
      throw nb::value_error("edge_weight needs a float for each edge");
    edges.weights = {static_cast<const std::byte*>(weight->data()), weight->nbytes()};
  }
  const auto lacks_memory = [](auto values) { return !values.empty() && values.data() == nullptr; };
  if (lacks_memory(edges.index) || lacks_memory(edges.weights))
    throw nb::value_error("the graph's tensors have no memory");
  const nb::gil_scoped_release unlocked;
  return {engine, engine->graphs().find(edges)};
}

/// A call, with the layer that it is for.
struct LayersCall {
  LayersCall(std::shared_ptr<Layer> called, const std::vector<std::vector<EnginesGraph>>& graphs,
             bool is_sequence, std::vector<bool> wanted)
      : layer(std::move(called)), call{{}, is_sequence, std::move(wanted)} {
    for (const auto& step : graphs) {
      call.graphs.emplace_back();
      for (const EnginesGraph& part : step) {
        if (part.engine != layer->engine()) throw nb::value_error("the graph is another engine's");
        call.graphs.back().push_back(part.graph);
      }
    }
  }

  [[nodiscard]] std::unique_ptr<Layer::Pass> forward(const Capsules& inputs,
                                                     const Capsules& outputs,
                                                     std::uintptr_t stream) const {
    const std::array tensors = {tensors_of(inputs), tensors_of(outputs)};
    const nb::gil_scoped_release unlocked;
    return layer->forward(call, tensors[0], tensors[1], stream_at(stream));
  }

  void backward(Layer::Pass* pass, const Capsules& inputs, const Capsules& upstream,
                const Capsules& found, std::uintptr_t stream) const {
    const std::array tensors = {tensors_of(inputs), tensors_of(upstream), tensors_of(found)};
    const nb::gil_scoped_release unlocked;
    layer->backward(call, pass, tensors[0], tensors[1], tensors[2], stream_at(stream));
  }

  std::shared_ptr<Layer> layer;
  Call call;
};

nb::dict counts_of(Engine& engine) {
  MemoryUse memory;
  StepCounts steps;
  std::string path;
  {
    const nb::gil_scoped_release unlocked;
    engine.run(nullptr, [&](Context& ctx) {
      memory = ctx.memory();
      steps = ctx.step_counts();
      for (const auto& [name, latest] : ctx.tape().cell_paths) path = latest;
    });
  }
  nb::dict counts;
  counts["live_bytes"] = memory.live;
  counts["reserved_bytes"] = memory.reserved;
  counts["replayed"] = steps.replayed;
  counts["graphs_made"] = engine.graphs().made();
  counts["path"] = path.c_str();
  return counts;
}

}  // namespace

void bind_cells(nb::module_& module) {
  // Autograd's graphs may hold passes until after the interpreter has ended.
  nb::set_leak_warnings(false);

  nb::enum_<Precision>(module, "Precision")
      .value("fp64", Precision::fp64)
      .value("fp32", Precision::fp32)
      .value("tf32", Precision::tf32)
      .value("bf16", Precision::bf16);

  const nb::class_<EnginesGraph> graph(module, "Graph");
  nb::class_<Engine>(module, "Engine")
      .def(nb::new_([](int gpu, Precision precision, int threads, bool fuses_on_cpu) {
             return std::make_shared<Engine>(kernels::BackendOptions{
                 {gpu}, precision, fuses_on_cpu ? Kernels::fused : Kernels::automatic, threads});
           }),
           "gpu"_a, "precision"_a, "threads"_a, "fuses_on_cpu"_a)
      .def("graph", &find_graph, "nodes"_a, "index"_a.noconvert().none(),
           "weight"_a.noconvert().none())
      .def("counts", &counts_of);

  nb::class_<Layer>(module, "Layer")
      .def(nb::new_([](std::shared_ptr<Engine> engine, bool lstm, bool walks, int hops,
                       bool stacked, std::int64_t inputs, std::int64_t hidden, std::int64_t biases,
                       std::vector<std::vector<double>> mixture) {
             return std::make_shared<Layer>(
                 std::move(engine),
                 LayerForm{lstm ? Gating::lstm : Gating::gru,
                           {walks ? Basis::spreading : Basis::pgt_chebyshev, hops},
                           stacked ? WeightLayout::stacked : WeightLayout::linears,
                           inputs,
                           hidden,
                           biases,
                           std::move(mixture)});
           }),
           "engine"_a, "lstm"_a, "walks"_a, "hops"_a, "stacked"_a, "inputs"_a, "hidden"_a,
           "biases"_a, "mixture"_a);

  const nb::class_<Layer::Pass> pass(module, "Pass");
  nb::class_<LayersCall>(module, "Call")
      .def(nb::init<std::shared_ptr<Layer>, const std::vector<std::vector<EnginesGraph>>&, bool,
                    std::vector<bool>>(),
           "layer"_a, "graphs"_a, "is_sequence"_a, "wanted"_a)
      .def("forward", &LayersCall::forward, "inputs"_a, "outputs"_a, "stream"_a)
      .def("backward", &LayersCall::backward, "waiting"_a.none(), "inputs"_a, "upstream"_a,
           "found"_a, "stream"_a);
}

}  // namespace halograph::python
