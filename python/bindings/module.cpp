#include <halograph/version.hpp>

#include "bindings.hpp"

NB_MODULE(_core, module) {
  module.attr("__version__") = HALOGRAPH_VERSION;
  halograph::python::bind_commands(module);
  auto cells = module.def_submodule("cells");
  halograph::python::bind_cells(cells);
}
