#include "bindings.hpp"

void halograph::python::bind_commands(nb::module_& /*module*/) {}
