#include <fmt/format.h>

#include <future>

#include <halograph/datasets/dataset_file.hpp>
#include <halograph/datasets/outputs.hpp>

#include "commands.hpp"
#include "file_progress.hpp"
#include "output.hpp"
#include "terminal.hpp"

namespace halograph::cli {
namespace {

Dataset prepare_with_progress(const Arguments& arguments, Notes& notes) {
  FileProgress progress(arguments.display);
  Sources sources = arguments.sources;
  sources.progress = std::ref(progress);
  return prepare(sources, notes);
}

/// No claim if there is no output.
OutputClaim claim_dataset(const std::filesystem::path& output,
                          const std::vector<std::filesystem::path>& inputs = {}) {
  return output.empty() ? OutputClaim() : OutputClaim(output, OutputKind::hdf5, inputs);
}

}  // namespace

Prepared do_prepare(const Arguments& arguments) {
  const OutputClaim claim = claim_dataset(arguments.output, arguments.sources.files());
  Notes notes;
  Prepared prepared{prepare_with_progress(arguments, notes), {}};
  auto summary = std::async([&] { return summarise(prepared.dataset); });
  if (!arguments.output.empty()) save_dataset(prepared.dataset, arguments.output);
  for (const std::string& note : notes) arguments.job.tell(note);
  prepared.summary = summary.get();
  return prepared;
}

Arguments do_fetch(const Arguments& arguments) {
  const PublicSet& set = public_set(arguments.public_set);
  const OutputClaim claim = claim_dataset(arguments.output);
  Arguments preparing = arguments;
  {
    FileProgress progress(arguments.display);
    FetchOptions options = arguments.fetching;
    options.progress = std::ref(progress);
    preparing.sources.pgt = fetch(set, options);
  }
  arguments.display.note(
      fmt::format("{}: {}. From PyTorch Geometric Temporal (Rozemberczki et al., CIKM 2021).",
                  set.name, set.summary));
  return preparing;
}

void run_prepare(const Arguments& arguments) {
  const auto [dataset, summary] = do_prepare(arguments);
  print_text(dataset, summary);
}

void run_fetch(const Arguments& arguments) {
  const Arguments preparing = do_fetch(arguments);
  if (!arguments.output.empty()) return run_prepare(preparing);
  arguments.job.tell("Give this file to `halograph prepare --pgt`, or add -o DATA.h5:");
  say("{}\n", preparing.sources.pgt.string());
}

void run_inspect(const Arguments& arguments) {
  if (Hdf5File::format_of(arguments.data) == model_format.name) {
    const TrainedWeights trained = load_trained_weights(arguments.data);
    if (trained.task != forecast_task) return print(trained, arguments.json);
    print(load_model(arguments.data), arguments.json);
  } else {
    const Dataset dataset = load_dataset(arguments.data);
    print(dataset, arguments.json);
    if (arguments.json) return;
    for (const std::string& note : dataset.notes) say("{:<10} {}\n", "note", note);
  }
}

void run_partition(const Arguments& arguments) {
  // The output may be the input: it holds all that the input does.
  const OutputClaim claim = claim_dataset(arguments.output);
  Dataset dataset = load_dataset(arguments.data);
  const std::vector<ShardSize> sizes = partition_dataset(
      dataset, arguments.job.launch.shards, arguments.job.by.value_or(PartitionBy::nodes));
  if (!arguments.output.empty()) save_dataset(dataset, arguments.output);
  print(sizes, arguments.json);
}

}  // namespace halograph::cli
