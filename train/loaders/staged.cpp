#include "loaders/staged.hpp"

#include <algorithm>
#include <utility>

namespace halograph {
namespace {

using Loader = LoadedSequence::Loader;

bool is_cut(const LoadedSequence& source, std::int32_t offset) {
  return source.uneven() && offset < source.steps();
}

/// The shards that would start the batch at `offset` with as many rows as `before` ends with. They
/// need a spare one, so that a state's shape tells whether it has been moved yet.
std::vector<int> shards_with_as_many(const Loader& loader, const Staged& before,
                                     std::int32_t offset) {
  std::vector<std::int64_t> now(loader.ctx.grid().shards);
  std::vector<std::int64_t> then(now.size());
  const int truncate = loader.options.truncate;
  for (std::size_t i = 0; i < before.sources.size(); ++i) {
    const LoadedSequence& source = *before.sources[i];
    if (offset < source.steps()) source.count_rows(offset, truncate, now);
    if (offset <= source.steps())
      before.sequences[i]->count_rows(offset - truncate, truncate, then);
  }
  std::vector<int> shards;
  for (int shard = 0; shard < std::ssize(now); ++shard) {
    if (now[shard] == then[shard]) shards.push_back(shard);
  }
  return shards;
}

void find_carried(const Staged& before, Staged& staged) {
  staged.rows_before = static_cast<std::int32_t>(before.layout.rows.back());
  std::vector<LocalId>& carried = staged.carried.emplace();
  carried.reserve(staged.layout.rows[0]);
  staged.each_at(0, [&](std::size_t sample, std::int32_t /*at*/) {
    const auto first = static_cast<std::int32_t>(before.layout.samples[sample].first_row);
    for (const std::int32_t row : staged.sequences[sample]->rows_in(*before.sequences[sample]))
      carried.push_back(LocalId{row < 0 ? staged.rows_before : first + row});
  });
}

/// `before` may be null only for a group's first batch, or if no sequence is uneven.
Staged after(const Loader& loader, const BatchPlan& plan, const std::vector<Batch::Sample>& samples,
             const LoadedSequences& sources, const Staged* before) {
  const bool moves = before != nullptr && std::ranges::any_of(sources, [&](const auto& source) {
                       return is_cut(*source, plan.offset);
                     });
  std::vector<int> spare;
  if (moves) spare = shards_with_as_many(loader, *before, plan.offset);
  LoadedSequences sequences = before != nullptr ? before->sequences : sources;
  std::vector<std::shared_ptr<const PlacedGraphs>> parts;
  parts.reserve(sequences.size());
  for (std::size_t i = 0; i < sequences.size(); ++i) {
    if (is_cut(*sources[i], plan.offset))
      sequences[i] = sources[i]->stretch(loader, plan.offset, std::exchange(spare, {}));
    parts.emplace_back(sequences[i], &sequences[i]->graphs());
  }
  Staged staged{lay_out(plan, samples, std::move(parts)), sources, std::move(sequences)};
  if (moves) find_carried(*before, staged);
  return staged;
}

}  // namespace

Staged Staged::of(const LoadedSequence::Loader& loader, const BatchPlan& plan,
                  const std::vector<Batch::Sample>& samples, const LoadedSequences& sources,
                  const Staged* before) {
  if (before != nullptr || std::ranges::none_of(sources, &LoadedSequence::uneven))
    return after(loader, plan, samples, sources, before);
  // A batch's rows depend on those before it, even if they were skipped.
  std::optional<Staged> latest;
  const int truncate = loader.options.truncate;
  for (std::int32_t offset = 0; offset < plan.offset; offset += truncate) {
    latest = after(loader, {plan.windows, truncate, true, offset}, samples, sources,
                   latest ? &*latest : nullptr);
  }
  return after(loader, plan, samples, sources, latest ? &*latest : nullptr);
}

}  // namespace halograph
