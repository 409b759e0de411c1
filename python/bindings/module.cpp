#include <halograph/version.hpp>

#include "bindings.hpp"
#include "installation.hpp"

NB_MODULE(_core, module) {
  halograph::python::fit_to_installation();
  module.attr("__version__") = HALOGRAPH_VERSION;
  halograph::python::bind_commands(module);
  auto cells = module.def_submodule("cells");
  halograph::python::bind_cells(cells);
}
