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

Dataset prepare_with_progress(Sources sources, Notes& notes) {
  FileProgress progress;
  sources.progress = std::ref(progress);
  return prepare(sources, notes);
}

std::filesystem::path fetch_with_progress(const PublicSet& set, FetchOptions options) {
  FileProgress progress;
  options.progress = std::ref(progress);
  return fetch(set, options);
}

void prepare_dataset(const Arguments& arguments) {
  Notes notes;
  const Dataset dataset = prepare_with_progress(arguments.sources, notes);
  auto summary = std::async([&] { return summarise(dataset); });
  save_dataset(dataset, arguments.output);
  for (const std::string& note : notes) arguments.job.tell(note);
  print_text(dataset, summary.get());
}

/// No claim if there is no output.
OutputClaim claim_dataset(const std::filesystem::path& output) {
  return output.empty() ? OutputClaim() : OutputClaim(output, OutputKind::hdf5);
}

}  // namespace

void run_prepare(const Arguments& arguments) {
  const OutputClaim claim(arguments.output, OutputKind::hdf5, arguments.sources.files());
  prepare_dataset(arguments);
}

void run_fetch(const Arguments& arguments) {
  const PublicSet& set = public_set(arguments.public_set);
  const OutputClaim claim = claim_dataset(arguments.output);
  Arguments preparing = arguments;
  preparing.sources.pgt = fetch_with_progress(set, arguments.fetching);
  arguments.job.tell(
      fmt::format("{}: {}. From PyTorch Geometric Temporal (Rozemberczki et al., CIKM 2021).",
                  set.name, set.summary));
  if (!arguments.output.empty()) {
    check_output(arguments.output, OutputKind::hdf5, preparing.sources.files());
    return prepare_dataset(preparing);
  }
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
