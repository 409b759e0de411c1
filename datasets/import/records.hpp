#pragma once

#include <map>

#include "import/schema.hpp"

namespace halograph {

/// For each row, a text's place in `Records::keys`. All are 0 for a role that the schema lacks.
struct Codes {
  const std::int32_t* codes = nullptr;
  std::int32_t operator[](std::size_t row) const { return codes == nullptr ? 0 : codes[row]; }
};

/// A run of a table's rows, as its schema says to read them.
struct RecordBlock {
  std::vector<std::int32_t> lines;
  std::vector<std::vector<std::int32_t>> codes;  ///< For each key of the schema.
  std::vector<double> values;       ///< `[rows, values]`, with NaN for a missing one or for text.
  std::vector<std::size_t> blanks;  ///< For each row of empty cells, how many others lie above it.

  [[nodiscard]] Codes codes_of(const Schema& schema, Role role) const {
    const std::optional<std::size_t> key = schema.key(role);
    return {key ? codes[*key].data() : nullptr};
  }
};

/// What a table holds besides its blocks.
struct Records {
  const Schema& schema;
  std::vector<DistinctTexts> keys{};
  /// The line and cell of the first text among each of the values that has any.
  std::map<std::size_t, std::pair<std::int64_t, std::string>> texts{};

  /// Those of a role that the schema may lack.
  [[nodiscard]] const std::vector<std::string>& texts_of(Role role) const;
  [[nodiscard]] TimeColumn times(Role role = Role::time) const;
  /// Throws if a key of that role is ever empty.
  void require_filled(Role role, std::string_view what) const;
  [[noreturn]] void refuse_text(std::size_t value, std::string_view way_out) const;
};

/// The one reader of tables. It guesses nothing: it throws for a row that does not fit the schema,
/// except for remarks below the last row. Threads parse ahead, and `visit` gets the blocks in
/// order.
Records read_records(const Schema& schema,
                     const std::function<void(RecordBlock&, const Records&)>& visit);

}  // namespace halograph
