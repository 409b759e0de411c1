#include "bindings.hpp"

void halograph::python::bind_cells(nb::module_& /*module*/) {}
