#include "commands/commands.hpp"

#include <halograph/cli/command_line.hpp>
#include <halograph/core/grid.hpp>

namespace halograph::python {
namespace {

/// Raises the exception that halograph._messages makes of it. `kind` is that exception's type, if
/// the C++ type shows it.
void raise_failure(const std::exception& failure, nb::handle kind = nb::none()) {
  try {
    const nb::object made = nb::module_::import_("halograph._messages")
                                .attr("exception_for")(text_object(failure.what()), kind);
    PyErr_SetObject(made.type().ptr(), made.ptr());
  } catch (nb::python_error& another) {
    another.restore();
  }
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const OptionError& failure) {
    raise_failure(failure, PyExc_ValueError);
  } catch (const Stopped& failure) {
    raise_failure(failure, PyExc_RuntimeError);
  } catch (const FitStopped& failure) {
    raise_failure(failure, PyExc_RuntimeError);
  } catch (const PeerFailure& failure) {
    raise_failure(failure, PyExc_RuntimeError);
  } catch (const FileUnavailable& failure) {
    raise_failure(failure, PyExc_OSError);
  } catch (const std::filesystem::filesystem_error& failure) {
    raise_failure(failure, PyExc_OSError);
  } catch (const Error& failure) {
    raise_failure(failure);
  }
}

nb::list flags_of(const std::string& command) {
  nb::list flags;
  for (const auto& [name, type, choices, list, commas, help] : cli::flags_of(command))
    flags.append(nb::make_tuple(name, type, choices, list, commas, help));
  return flags;
}

}  // namespace

nb::str text_object(std::string_view text) {
  PyObject* made = PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace");
  if (made == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(made);
}

void bind_commands(nb::module_& module) {
  nb::register_exception_translator(translate);
  module.def("flags_of", flags_of);
  module.def("run_command_line", [](const std::vector<nb::bytes>& given) {
    std::vector<const char*> words;
    words.reserve(given.size());
    for (const nb::bytes& word : given) words.push_back(word.c_str());
    return without_gil(
        [&] { return run_command_line(static_cast<int>(words.size()), words.data()); });
  });
  bind_data(module);
  bind_calls(module);
  bind_forecaster(module);
}

}  // namespace halograph::python
