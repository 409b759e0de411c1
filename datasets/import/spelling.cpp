#include "import/input.hpp"

namespace halograph {
namespace {

using File = std::pair<std::string_view, std::filesystem::path Sources::*>;

/// The first that is given is the main one.
constexpr auto files = std::to_array<File>({{"signals", &Sources::signals},
                                            {"events", &Sources::events},
                                            {"trips", &Sources::trips},
                                            {"edges", &Sources::edges},
                                            {"distances", &Sources::distances},
                                            {"adjacency", &Sources::adjacency},
                                            {"coordinates", &Sources::coordinates},
                                            {"covariates", &Sources::covariates},
                                            {"node-features", &Sources::node_features},
                                            {"node-ids", &Sources::node_ids}});

std::vector<File> beside_the_main_one(const Sources& sources) {
  std::vector<File> given(files.begin(), files.end());
  std::erase_if(given, [&](const File& file) { return (sources.*file.second).empty(); });
  const std::filesystem::path main = given.empty() ? "" : sources.*given[0].second;
  std::erase_if(given, [&](const File& file) { return sources.*file.second == main; });
  return given;
}

}  // namespace

Spelling::Spelling(const Draft& draft, const std::filesystem::path& path)
    : TableLayout(draft.sources.layout) {
  // What the signals have shown counts as if it had been given.
  const TableLayout& settled = draft.dataset.layout;
  if (date_order == DateOrder::automatic) date_order = settled.date_order;
  if (!settled.time_column.empty()) time_column = settled.time_column;
  for (const auto& [flag, member] : beside_the_main_one(draft.sources)) {
    if (draft.sources.*member != path) continue;
    const auto own = std::ranges::find(draft.sources.layout.others, flag, &TableLayout::file);
    borrowed = own == draft.sources.layout.others.end();
    header = Header::automatic;
    skipped_lines.clear();
    if (time_column.find_first_not_of("0123456789,") == std::string::npos) time_column.clear();
    if (!borrowed) TableLayout::operator=(*own);
    missing_values = draft.sources.layout.missing_values;
    missing_words = draft.sources.layout.missing_words;
    step = draft.sources.layout.step;
    file = flag;
    if (!borrowed) return;
  }
}

void check_spellings(const Sources& sources) {
  Texts flags;
  for (const File& file : beside_the_main_one(sources)) flags.emplace_back(file.first);
  for (const TableLayout& own : sources.layout.others) {
    if (std::ranges::count(flags, own.file) > 0) continue;
    throw Error(fmt::format(
        "--read-as takes the flag of a file beside the main one, and not {}. {}", shown(own.file),
        flags.empty() ? "There is none" : "Here that is " + shown(flags)));
  }
}

std::string with_way_to_respell(std::string message, const Draft& draft) {
  for (const auto& [file, member] : beside_the_main_one(draft.sources)) {
    if (!message.starts_with((draft.sources.*member).native())) continue;
    for (const char* flag : {"--decimal", "--date-order", "--time-format", "--time-column",
                             "--encoding", "--ignore-marks", "--time-zone", "--skip-lines"}) {
      if (message.find(flag) != std::string::npos && message.find("--read-as") == std::string::npos)
        message += fmt::format(". For this file alone, write --read-as {} '{} ...'", file, flag);
    }
  }
  return message;
}

}  // namespace halograph
