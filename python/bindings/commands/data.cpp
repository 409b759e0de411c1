#include <ostream>

#include <halograph/datasets/atomic_file.hpp>
#include <halograph/datasets/dataset_file.hpp>
#include <halograph/datasets/outputs.hpp>
#include <halograph/datasets/single_values.hpp>
#include <halograph/tasks/forecast/open_model.hpp>
#include <halograph/train/model_file.hpp>

#include "commands/commands.hpp"

namespace halograph::python {
namespace {

const char* clock_of(const Dataset& dataset) {
  constexpr std::array names = {"index", "local", "utc"};
  return names.at(static_cast<std::size_t>(dataset.cadence.clock));
}

nb::object times_of(const Dataset& dataset, std::size_t index, std::int64_t steps) {
  std::vector<std::int64_t> times(steps);
  for (std::int64_t step = 0; step < steps; ++step)
    times[step] = dataset.cadence.advance(dataset.sequences.at(index).start, step);
  return array_of(std::move(times));
}

nb::object readings_of(const Dataset& dataset, std::size_t index) {
  const Readings& readings = dataset.sequences.at(index).readings;
  return std::visit([](auto values) { return array_of(std::move(values)); }, without_gil([&] {
                      return readings.read_steps({0, readings.steps()});
                    }));
}

/// The snapshot, source, target, weight and type of each edge.
nb::tuple edges_of(const Dataset& dataset, std::size_t index) {
  std::array<std::vector<std::int32_t>, 4> codes;
  std::vector<double> weights;
  without_gil([&] {
    std::int32_t snapshot = 0;
    dataset.sequences.at(index).graphs.each([&](const Snapshot& graph) {
      for (const Edge& edge : graph.edges()) {
        codes[0].push_back(snapshot);
        codes[1].push_back(number(edge.source));
        codes[2].push_back(number(edge.target));
        codes[3].push_back(edge.type);
        weights.push_back(edge.weight);
      }
      ++snapshot;
    });
  });
  return nb::make_tuple(array_of(std::move(codes[0])), array_of(std::move(codes[1])),
                        array_of(std::move(codes[2])), array_of(std::move(weights)),
                        array_of(std::move(codes[3])));
}

nb::list attributes_of(const std::vector<Attribute>& columns) {
  nb::list all;
  for (const auto& [name, categories] : columns) all.append(nb::make_tuple(name, categories));
  return all;
}

/// The training and the validation loss of each epoch.
nb::object history_of(const std::vector<EpochLoss>& history, double unit) {
  std::vector<double> losses;
  for (const EpochLoss& epoch : history)
    losses.insert(losses.end(), {epoch.training * unit, epoch.validation * unit});
  return array_of(std::move(losses));
}

/// What `inspect` prints, with the history and the training data's description.
nb::dict describe_model(const std::filesystem::path& path) {
  const TrainedWeights trained =
      without_gil([&] { return open_trained_weights(Hdf5File::open(path, model_format)); });
  if (trained.task != forecast_task) {
    nb::dict all = printed(trained);
    all["history"] = history_of(trained.history, 1);
    all["data"] = without_gil([&] { return load_imputer(path).data; });
    return all;
  }
  TrainedModel model = without_gil([&] { return open_model(path); });
  nb::dict all = printed(model);
  std::vector<EpochLoss> history = model.run.before_refit.history;
  history.insert(history.end(), model.history.begin(), model.history.end());
  all["history"] = history_of(history, model.loss_unit());
  all["data"] = std::move(model.data);
  return all;
}

}  // namespace

void bind_data(nb::module_& module) {
  const nb::call_guard<nb::gil_scoped_release> released;
  const auto of_sequence = [](auto member) {
    return [member](const Dataset& self, std::size_t index) {
      return std::invoke(member, self.sequences.at(index));
    };
  };
  nb::class_<Dataset>(module, "Dataset")
      .def_ro("features", &Dataset::features)
      .def_ro("independent", &Dataset::independent)
      .def_ro("edge_types", &Dataset::edge_types)
      .def_prop_ro("notes",
                   [](const Dataset& self) {
                     nb::list notes;
                     for (const std::string& note : self.notes) notes.append(text_object(note));
                     return notes;
                   })
      .def_prop_ro("covariates", [](const Dataset& self) { return attributes_of(self.covariates); })
      .def_prop_ro("node_features",
                   [](const Dataset& self) { return attributes_of(self.node_features); })
      .def_prop_ro("sequences", [](const Dataset& self) { return self.sequences.size(); })
      .def_prop_ro("clock", clock_of)
      .def_prop_ro("zone", [](const Dataset& self) { return self.cadence.zone; })
      .def_prop_ro("time_zone", [](const Dataset& self) { return self.layout.time_zone; })
      .def_prop_ro("time_column", [](const Dataset& self) { return self.layout.time_column; })
      .def_prop_ro("node_column", [](const Dataset& self) { return self.layout.node_column; })
      .def_prop_ro("sequence_column",
                   [](const Dataset& self) { return self.layout.sequence_column; })
      .def("name", of_sequence(&Sequence::name))
      .def("node_ids", of_sequence(&Sequence::node_ids))
      .def("steps", of_sequence(&Sequence::steps))
      .def("snapshots", of_sequence([](const Sequence& own) { return own.graphs.size(); }))
      .def("times", times_of)
      .def("readings", readings_of)
      .def("edges", edges_of)
      .def("label_lag", label_lag)
      .def("step_labelled", step_labelled, nb::arg(), nb::arg(), nb::arg().none())
      .def(
          "blank_codes",
          [](const Dataset& self, const nb::ndarray<double, nb::c_contig, nb::device::cpu>& all) {
            blank_codes(self, {all.data(), all.size()});
          },
          nb::arg().noconvert())
      .def("describe", printed<Dataset>)
      .def("save", save_dataset, released);
  module.def("load_dataset", load_dataset, released);
  module.def("describe_model", describe_model);
  module.def("save_model", [](const nb::bytes& content, const std::filesystem::path& path) {
    const std::string_view bytes(content.c_str(), content.size());
    without_gil([&] {
      const OutputClaim claim(path, OutputKind::hdf5);
      Hdf5File::require_replaceable(path, model_format);
      write_atomically(path, [&](std::ostream& out) { out << bytes; });
    });
  });
}

}  // namespace halograph::python
