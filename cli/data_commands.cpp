#include <fmt/format.h>

#include <future>

#include <halograph/datasets/atomic_file.hpp>
#include <halograph/datasets/dataset_file.hpp>

#include "commands.hpp"
#include "file_progress.hpp"
#include "output.hpp"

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

}  // namespace

void run_prepare(const Arguments& arguments) {
  check_output(arguments.output, arguments.sources.files());
  Notes notes;
  const Dataset dataset = prepare_with_progress(arguments.sources, notes);
  auto summary = std::async([&] { return summarise(dataset); });
  save_dataset(dataset, arguments.output);
  for (const std::string& note : notes) arguments.job.tell(note);
  print_text(dataset, summary.get());
}

void run_fetch(const Arguments& arguments) {
  const PublicSet& set = public_set(arguments.public_set);
  if (!arguments.output.empty()) check_output(arguments.output, {});
  Arguments preparing = arguments;
  preparing.sources.pgt = fetch_with_progress(set, arguments.fetching);
  arguments.job.tell(
      fmt::format("{}: {}. From PyTorch Geometric Temporal (Rozemberczki et al., CIKM 2021).",
                  set.name, set.summary));
  if (!arguments.output.empty()) return run_prepare(preparing);
  arguments.job.tell("Give this file to `halograph prepare --pgt`, or add -o DATA.h5:");
  fmt::print("{}\n", preparing.sources.pgt.string());
}

void run_inspect(const Arguments& arguments) {
  if (Hdf5File::format_of(arguments.data) == model_format.name) {
    print(load_model(arguments.data), arguments.json);
  } else {
    const Dataset dataset = load_dataset(arguments.data);
    print(dataset, arguments.json);
    if (arguments.json) return;
    for (const std::string& note : dataset.notes) fmt::print("{:<10} {}\n", "note", note);
  }
}

void run_partition(const Arguments& arguments) {
  // The output may be the input: it holds all that the input does.
  if (!arguments.output.empty()) check_output(arguments.output, {});
  Dataset dataset = load_dataset(arguments.data);
  const std::vector<ShardSize> sizes = partition_dataset(
      dataset, arguments.job.launch.shards, arguments.job.by.value_or(PartitionBy::nodes));
  if (!arguments.output.empty()) save_dataset(dataset, arguments.output);
  print(sizes, arguments.json);
}

}  // namespace halograph::cli
