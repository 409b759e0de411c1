find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_STRIP_TRAILING_WHITESPACE OUTPUT_VARIABLE nanobind_ROOT)
find_package(nanobind CONFIG REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS bindings/*.cpp)
nanobind_add_module(_core NB_SUPPRESS_WARNINGS ${sources})
target_include_directories(_core PRIVATE bindings ${PROJECT_SOURCE_DIR})
target_link_libraries(_core PRIVATE halograph_whole fmt::fmt)
halograph_warnings(_core)

target_link_options(_core PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(_core PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON)
if(HALOGRAPH_CPU_ARCH STREQUAL "x86-64-v3")
  set_source_files_properties(bindings/installation.cpp PROPERTIES
    COMPILE_DEFINITIONS HALOGRAPH_NEEDS_AVX2)
endif()
if(SKBUILD)
  install(TARGETS _core LIBRARY DESTINATION halograph)
endif()

# With this folder on PYTHONPATH, the package runs from the build tree.
set(package ${CMAKE_CURRENT_BINARY_DIR}/halograph)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB parts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/halograph halograph/*)
foreach(part ${parts})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/halograph/${part} ${package}/${part} SYMBOLIC)
endforeach()
