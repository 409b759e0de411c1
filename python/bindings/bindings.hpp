#pragma once

#include <nanobind/nanobind.h>

namespace halograph::python {

namespace nb = nanobind;

/// Datasets, models and the commands on them.
void bind_commands(nb::module_& module);
/// The cells that `halograph.torch` wraps.
void bind_cells(nb::module_& module);

}  // namespace halograph::python
