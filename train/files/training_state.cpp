#include "files/training_state.hpp"

#include <fmt/format.h>

#include <algorithm>

#include <halograph/core/op.hpp>
#include <halograph/nn/own_weights.hpp>
#include <halograph/train/model_file.hpp>

namespace halograph {
namespace {

std::vector<Parameter> parameters_of(const Module& model, const Optimiser& optimiser) {
  std::vector<Parameter> all = model.parameters();
  for (Parameter& parameter : optimiser.state()) all.push_back(std::move(parameter));
  return all;
}

}  // namespace

TrainingState TrainingState::of(const Module& model, const Optimiser& optimiser) {
  Context& ctx = optimiser.context();
  const std::vector<Parameter> all = parameters_of(model, optimiser);
  TrainingState state{gather_weights(all, read_own_weights(all), ctx.is_main()),
                      optimiser.updates()};
  ctx.download(std::as_writable_bytes(std::span(&state.passes, 1)), ctx.tape().passes_done.data());
  return state;
}

void TrainingState::restore(const Module& model, Optimiser& optimiser) const {
  const std::vector<Parameter> all = parameters_of(model, optimiser);
  for (const auto& [start, part] :
       {std::pair("second_moment.", "Adam"), {"average.", "an average_decay"}}) {
    const auto is_one = [start = start](const auto& own) { return own.name.starts_with(start); };
    const bool had = std::ranges::any_of(weights, is_one);
    if (had != std::ranges::any_of(all, is_one))
      throw Error(fmt::format("it was trained {} {}, but is now {}", had ? "with" : "without", part,
                              had ? "without" : "with"));
  }
  write_weights(all, weights);
  optimiser.set_updates(updates);
  Context& ctx = optimiser.context();
  ctx.upload(ctx.tape().passes_done.data(), std::as_bytes(std::span(&passes, 1)));
}

TrainingState TrainingState::read(const Hdf5File& file) {
  return {open_stored_weights(file, "checkpoint/"), file.number("checkpoint/updates"),
          file.number("checkpoint/passes")};
}

void TrainingState::write(Hdf5File& file) const {
  write_stored_weights(file, "checkpoint/", weights);
  file.set("checkpoint/updates", updates);
  file.set("checkpoint/passes", passes);
}

void require_same_start(Context& ctx, std::int64_t updates) {
  for (const auto& theirs : ctx.all_gather(std::vector{updates})) {
    if (theirs[0] == updates) continue;
    throw Error("the processes do not see the same checkpoint: keep it in a folder that all share");
  }
}

}  // namespace halograph
