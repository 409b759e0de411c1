#include <fmt/format.h>

#include <halograph/datasets/outputs.hpp>
#include <halograph/train/checkpoint.hpp>

#include "files/training_state.hpp"

namespace halograph {

void save_checkpoint(const std::filesystem::path& path, const Module& model,
                     const Optimiser& optimiser, int epochs) {
  const TrainingState state = TrainingState::of(model, optimiser);
  Context& ctx = optimiser.context();
  if (ctx.is_main()) {
    const OutputClaim claim(path, OutputKind::hdf5);
    Hdf5File::create(path, checkpoint_format, [&](Hdf5File& file) {
      state.write(file);
      file.set("checkpoint/epochs", epochs);
      file.set("checkpoint/seed", fmt::to_string(ctx.seed()));
    });
  }
  // No rank goes on before the file is there.
  require_same_start(ctx, state.updates);
}

int load_checkpoint(const std::filesystem::path& path, const Module& model, Optimiser& optimiser) {
  Context& ctx = optimiser.context();
  int epochs = 0;
  if (std::filesystem::exists(path)) {
    const Hdf5File file = Hdf5File::open(path, checkpoint_format);
    const TrainingState state = TrainingState::read(file);
    const std::string seed = file.text("checkpoint/seed");
    epochs = static_cast<int>(file.number("checkpoint/epochs"));
    if (seed != fmt::to_string(ctx.seed()))
      throw Error(fmt::format("cannot resume from {}: the seed was {}, but is now {}",
                              path.string(), seed, ctx.seed()));
    try {
      state.restore(model, optimiser);
    } catch (const Error& fault) {
      const char* advice =
          file.number("format_version") > 1
              ? ""
              : ". If Windows fed this run, give it `.scaler = Scaler::standard(dataset)`";
      throw Error(fmt::format("cannot resume from {}: {}{}", path.string(), fault.what(), advice));
    }
  }
  require_same_start(ctx, optimiser.updates());
  return epochs;
}

}  // namespace halograph
