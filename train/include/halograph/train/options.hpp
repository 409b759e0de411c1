#pragma once

#include <functional>
#include <limits>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <halograph/kernels/error.hpp>

/// Options, and how messages name them.
///
/// A message from the library gives an option's C++ name between backticks: "lower
/// `learning_rate`". That is plain text, so it survives being wrapped in another message or sent to
/// another process. A front end rewrites such names with `respell_options`.
namespace HALOGRAPH_PUBLIC halograph {

/// `message` with each word between backticks replaced by `spell(word)`. A word for which that
/// gives "" is left as it is.
[[nodiscard]] std::string respell_options(
    std::string_view message, const std::function<std::string(const std::string&)>& spell);

/// An option has a value that it may not have. The message is its name, and then `complaint`.
class OptionError : public Error {
 public:
  OptionError(const std::string& option, const std::string& complaint)
      : Error("`" + option + "` " + complaint) {}

  /// Such as `learning_rate`.
  [[nodiscard]] std::string option() const;
};

/// A whole number, a real number or a word.
using OptionValue = std::variant<int, double, std::string>;
using OptionValues = std::map<std::string, OptionValue>;

/// A real number gets the fewest digits that read back as the same one.
[[nodiscard]] std::string format_value(const OptionValue& value);

/// Declares an option whose name is known only at run time, such as one of a model's.
struct Option {
  std::string name;   ///< Small letters, digits and underscores.
  OptionValue value;  ///< The default. Its type is the option's type.
  std::string help{};
  double least = std::numeric_limits<double>::lowest();  ///< For a number.
  double most = std::numeric_limits<double>::max();
  std::vector<std::string> choices{};  ///< For a word. None means any.
  /// The program works it out from the data. It is stored and shown, but has no flag.
  bool from_data = false;

  /// `given` in this option's type: a whole number serves as a real one. Throws `OptionError` if it
  /// has another type or is out of range.
  [[nodiscard]] OptionValue checked(OptionValue given) const;
  /// The same for a value that is written as text.
  [[nodiscard]] OptionValue parse(const std::string& text) const;
};

}  // namespace halograph
