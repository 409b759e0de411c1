#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include <halograph/train/options.hpp>

namespace halograph {
namespace {

/// Text that is no such number stays text.
template <class Number>
OptionValue read_as(const std::string& text) {
  Number number{};
  const char* end = text.data() + text.size();
  const auto [reached, fault] = std::from_chars(text.data(), end, number);
  return reached == end && fault == std::errc() ? OptionValue(number) : OptionValue(text);
}

}  // namespace

std::string respell_options(std::string_view message,
                            const std::function<std::string(const std::string&)>& spell) {
  std::string text;
  for (std::size_t open = message.find('`'); open != std::string_view::npos;
       open = message.find('`')) {
    const std::size_t close = message.find('`', open + 1);
    if (close == std::string_view::npos) break;
    const std::string spelt = spell(std::string(message.substr(open + 1, close - open - 1)));
    // After a word that is no option, the second backtick may be the one that opens a name.
    text += message.substr(0, spelt.empty() ? close : open);
    text += spelt;
    message.remove_prefix(spelt.empty() ? close : close + 1);
  }
  return text.append(message);
}

std::string OptionError::option() const {
  const std::string_view message = what();
  return std::string(message.substr(1, message.find('`', 1) - 1));
}

std::string format_value(const OptionValue& value) {
  return std::visit([](const auto& held) { return fmt::format("{}", held); }, value);
}

OptionValue Option::checked(OptionValue given) const {
  const auto refuse = [&](const std::string& rule) {
    throw OptionError(name, fmt::format("is {}, but must be {}", format_value(given), rule));
  };
  if (std::holds_alternative<double>(value) && std::holds_alternative<int>(given))
    given = static_cast<double>(std::get<int>(given));
  constexpr std::array types = {"a whole number", "a number", "a word"};
  if (given.index() != value.index()) refuse(types.at(value.index()));
  if (const auto* word = std::get_if<std::string>(&given)) {
    if (!choices.empty() && std::ranges::find(choices, *word) == choices.end())
      refuse(fmt::format("one of {}", fmt::join(choices, ", ")));
    return given;
  }
  const double number =
      std::holds_alternative<int>(given) ? std::get<int>(given) : std::get<double>(given);
  if (!std::isfinite(number)) refuse("finite");
  if (number < least) refuse(fmt::format("at least {}", least));
  if (number > most) refuse(fmt::format("at most {}", most));
  return given;
}

OptionValue Option::parse(const std::string& text) const {
  if (std::holds_alternative<int>(value)) return checked(read_as<int>(text));
  if (std::holds_alternative<double>(value)) return checked(read_as<double>(text));
  return checked(text);
}

}  // namespace halograph
