#include <CLI/CLI.hpp>

#include "modes.hpp"

int main(int count, char** words) try {
  using namespace halograph;
  CLI::App app("Times one training step of a workload.", "halograph-bench");
  std::string name;
  LaunchOptions options;
  int nodes = 0;
  int batch = 0;
  bool epoch = false;
  bool scaling = false;
  bool project = false;
  int gpus = 8;
  double latency_us = Link().seconds_a_round * 1e6;
  double gigabytes_a_second = Link().bytes_a_second / 1e9;
  const std::map<std::string, Precision> precisions = {
      {"fp32", Precision::fp32}, {"tf32", Precision::tf32}, {"bf16", Precision::bf16}};
  const std::map<std::string, Kernels> kernels = {{"automatic", Kernels::automatic},
                                                  {"plain", Kernels::plain},
                                                  {"fused", Kernels::fused},
                                                  {"cusparse", Kernels::cusparse}};
  app.add_option("--workload", name, "county, city, state, country or ragged")->required();
  app.add_flag("--epoch", epoch, "Time an epoch of training: on ragged, or on a dataset file");
  app.add_option("--device,--devices", options.devices, "One entry a rank, such as cuda:0,cuda:1");
  app.add_option("--shards", options.shards, "Ranks that split the graph; all by default");
  app.add_option("--precision", options.precision)->transform(CLI::CheckedTransformer(precisions));
  app.add_option("--kernels", options.kernels)->transform(CLI::CheckedTransformer(kernels));
  app.add_flag_callback(
      "--recompute", [&] { options.recompute = Recompute::always; }, "Even where all fits");
  app.add_option("--nodes", nodes, "In place of the workload's own")->check(CLI::PositiveNumber);
  app.add_option("--batch", batch, "In place of the workload's own")->check(CLI::PositiveNumber);
  app.add_flag("--scaling", scaling, "Give compute, exchange and input time apart")
      ->excludes("--epoch");
  app.add_flag("--project", project, "Project each grid of several GPUs from one device")
      ->excludes("--scaling", "--epoch");
  app.add_option("--gpus", gpus, "For --project")
      ->needs("--project")
      ->check(CLI::Range(2, 1024))
      ->capture_default_str();
  app.add_option("--latency-us", latency_us, "Of one round, for --project")
      ->needs("--project")
      ->capture_default_str();
  app.add_option("--gb-per-s", gigabytes_a_second, "For --project")
      ->needs("--project")
      ->capture_default_str();
  try {
    app.parse(count, words);
  } catch (const CLI::ParseError& request) {
    return app.exit(request) == 0 ? 0 : 1;
  }

  if (epoch && name != "ragged") {
    if (nodes > 0) throw Error("--nodes does not apply to a dataset file");
    bench::time_epoch(std::filesystem::path(name).stem(), load_dataset(name),
                      {.model = {.name = "dcrnn"}, .job = {options, {}, batch}});
    return 0;
  }
  bench::Workload workload = bench::find_workload(name);
  if (nodes > 0) workload.nodes = nodes;
  if (batch > 0) workload.batch = batch;
  if (epoch) {
    bench::time_epoch(name, bench::ragged_dataset(workload),
                      {.model = {.name = "gconv-gru", .size = {bench::steps, bench::horizon}},
                       .job = {options, {}, workload.batch}});
    return 0;
  }
  const bench::Inputs inputs(workload);
  if (project) {
    bench::project_scaling(inputs, options, {latency_us / 1e6, gigabytes_a_second * 1e9}, gpus);
  } else {
    (scaling ? bench::time_scaling : bench::time_step)(inputs, options);
  }
} catch (const std::exception& failure) {
  std::cerr << "halograph-bench: " << failure.what() << '\n';
  return 1;
}
