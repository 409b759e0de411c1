#include <halograph/train/task.hpp>

namespace halograph {

std::optional<Validation> Task::mean_loss(Batches batches) const {
  if (batches.size() == 0) return std::nullopt;
  double sum = 0;
  double windows = 0;
  State state;
  for (const Batch& batch : batches) {
    if (!batch.continues()) state.clear();
    Tensor value;
    batch.inputs.graph(0).context().step([&] { value = loss(batch, state); });
    const auto count = static_cast<double>(batch.plan.windows.size());
    sum += count * value.item();
    windows += count;
  }
  return Validation{sum / windows};
}

}  // namespace halograph
