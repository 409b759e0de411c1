#include "files/run_files.hpp"

#include <fmt/format.h>

#include <halograph/train/model_file.hpp>

namespace halograph {
namespace {

namespace fs = std::filesystem;

/// A fresh run replaces a checkpoint that holds less work than this.
constexpr double seconds_worth_keeping = 60;

SavedRun read_run(const fs::path& path) {
  const Hdf5File file = Hdf5File::open(path, model_format);
  SavedRun run{.best = open_trained_weights(file), .version = file.number("format_version")};
  if (!file.has("checkpoint")) return run;
  run.state = TrainingState::read(file);
  run.batches = file.number("checkpoint/batches");
  const std::vector<double> sums = file.read<double>("checkpoint/sums");
  if (sums.size() != 2 || run.batches < 0) file.reject("its place in the epoch is not given");
  run.loss_sum = sums[0];
  run.seconds = sums[1];
  return run;
}

SavedRun load_run(const fs::path& path) {
  try {
    return read_run(path);
  } catch (const FileUnavailable&) {
    throw;
  } catch (const Error& fault) {
    throw Error(fmt::format("{}. Move it away to start again", fault.what()));
  }
}

void write_model(Hdf5File& file, const TrainedWeights& best, const WriteTask& write) {
  write_trained_weights(file, best);
  if (write) write(file);
}

void save_model(const fs::path& path, const TrainedWeights& best, const WriteTask& write) {
  Hdf5File::create(path, model_format, [&](Hdf5File& file) { write_model(file, best, write); });
}

}  // namespace

RunFiles::RunFiles(fs::path output)
    : output_(std::move(output)), checkpoint_(output_.string() + ".checkpoint") {}

fs::path RunFiles::latest() const { return fs::exists(checkpoint_) ? checkpoint_ : output_; }

std::optional<SavedRun> RunFiles::load() const {
  if (!fs::exists(latest())) return std::nullopt;
  SavedRun run = load_run(latest());
  if (run.best.facts.empty()) return std::nullopt;
  return run;
}

void RunFiles::prepare(bool resume) {
  for (const fs::path& path : {output_, checkpoint_}) claims_.emplace_back(path, OutputKind::hdf5);
  if (resume || !fs::exists(checkpoint_)) return;
  const double seconds = load_run(checkpoint_).seconds;
  if (seconds < seconds_worth_keeping) return;
  throw Error(fmt::format(
      "{} holds {:.0f} minute(s) of an unfinished run: add `resume` to go on with it, or delete it",
      checkpoint_.string(), seconds / 60));
}

void RunFiles::save_checkpoint(const SavedRun& run, const WriteTask& write) const {
  Hdf5File::create(checkpoint_, model_format, [&](Hdf5File& file) {
    write_model(file, run.best, write);
    run.state.value().write(file);
    file.set("checkpoint/batches", run.batches);
    file.write("checkpoint/sums", std::vector{run.loss_sum, run.seconds});
  });
}

void RunFiles::finish(const TrainedWeights& best, const WriteTask& write) const {
  save_model(output_, best, write);
  fs::remove(checkpoint_);
}

fs::path RunFiles::rescue(TrainedWeights best, const WriteTask& write) const {
  fs::path path = fs::exists(output_) ? fs::path(output_.string() + ".last-good") : output_;
  // Without its record, no resume takes it for the end of the run.
  best.facts.clear();
  save_model(path, best, write);
  return path;
}

}  // namespace halograph
