// A forecasting model of your own. Once it is registered, it has the whole command line:
//
//     own_model train data.h5 --model gru-gcn --depth 3 --quantiles 0.1,0.9 -o model.h5 --resume
//     own_model evaluate model.h5 data.h5 --report report.html
//     own_model serve model.h5 data.h5          (a command that this file adds)

#include <iostream>

#include <halograph/halograph.hpp>

using namespace halograph;

/// A graph GRU reads the window, and graph convolutions then refine its last state.
class GruGcn : public Network {
 public:
  explicit GruGcn(const NetworkPlan& plan)
      : cell_(plan.context(), {.inputs = plan.channels.inputs(), .hidden = plan.settings.hidden}),
        head_(make_head(plan, plan.settings.hidden)),
        dropout_(plan.settings.get<double>("dropout")) {
    include(Modules{cell_, head_});
    const GcnConv::Options square{plan.settings.hidden, plan.settings.hidden};
    for (int i = 0; i < plan.settings.get<int>("depth"); ++i)
      include(convolutions_.emplace_back(plan.context(), square));
  }

  Predictions operator()(const Batch& batch, State& state) const override {
    const std::vector<Tensor> states = cell_.unroll(batch.inputs, state);
    std::vector<Tensor> outputs;
    for (std::int64_t target = 0; target < std::ssize(batch.targets); ++target) {
      const DeviceGraph& graph = batch.inputs.graph(batch.step_of_target(target));
      Tensor h = states[batch.step_of_target(target)];
      for (const GcnConv& convolution : convolutions_) h = h + tanh(convolution(graph, h));
      outputs.push_back(head_(dropout(graph.placement(), h, dropout_)));
    }
    return outputs;
  }

  [[nodiscard]] std::size_t state_size() const override { return cell_.state_size(); }

 private:
  GConvGru cell_;
  std::vector<GcnConv> convolutions_;
  Linear head_;
  double dropout_;
};

/// Pushes a series step by step, as a service would, and prints the next step's forecast.
int serve(const char* model_file, const char* data_file) try {
  Forecaster service(load_model(model_file));
  const Sequence series = load_dataset(data_file).sequences.at(0);
  if (series.node_ids != service.node_ids()) throw Error("the data must have the model's nodes");
  const std::vector<double> all = series.readings.read_all<double>();
  const std::int64_t cells = series.nodes() * series.readings.features();
  for (std::int64_t step = 0; step < series.steps(); ++step) {
    service.push(service.cadence().advance(series.start, step),
                 {all.begin() + step * cells, all.begin() + (step + 1) * cells},
                 series.graphs[series.graphs.size() > 1 ? step : 0]);
  }
  const Forecast next = service.forecast(1);
  for (std::int64_t node = 0; node < next.nodes; ++node)
    std::cout << series.node_ids[node] << ' ' << next.at(0, node) << '\n';
  return 0;
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}

int main(int count, char** words) {
  // An option has a name, a default, a line of help, and the least and the most that it may be.
  register_model({.name = "gru-gcn",
                  .options = {hidden_option(16),
                              {"depth", 2, "Graph convolutions after the GRU", 0, 16},
                              {"dropout", 0.1, "The share of channels to drop", 0, 0.9}},
                  .make = make_network<GruGcn>});
  if (count == 4 && std::string(words[1]) == "serve") return serve(words[2], words[3]);
  return run_command_line(count, words);
}
