#pragma once

#include <halograph/datasets/memory_file.hpp>

#include "import/schema.hpp"

/// What the readers do for a `MemoryFile`, in place of reading and cutting text.
namespace halograph {

/// Fills its buffer, sets how far it has come, and gives 0 at the end.
std::function<std::size_t(std::span<char>, std::int64_t&)> stream_of(const MemoryBytes& bytes);

/// The header and the first rows, as the text that a CSV file would have.
std::deque<Row> preview_of(const Table& table, std::size_t most);

/// Adds all rows to `records`, whose keys are named. `take` gets the values a block at a time.
void read_memory_table(const Schema& schema, Records& records,
                       const std::function<void(std::span<double>)>& take);

}  // namespace halograph
