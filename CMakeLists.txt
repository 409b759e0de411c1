cmake_minimum_required(VERSION 3.22)
project(halograph VERSION 0.1.0 LANGUAGES C CXX
  DESCRIPTION "Temporal graph neural networks on one GPU or many")

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 12)
  message(FATAL_ERROR "halograph needs GCC 12 or later, as in Debian 12 and Ubuntu 24.04, but "
                      "${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_VERSION}.")
endif()

option(HALOGRAPH_TESTS "Build the tests, examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(HALOGRAPH_INSTALL "Make the install and package targets" ${PROJECT_IS_TOP_LEVEL})
option(HALOGRAPH_PYTHON "Build the Python package's module, which needs nanobind" OFF)
option(HALOGRAPH_WERROR "Treat warnings as errors" OFF)
option(HALOGRAPH_FUZZ "Link the libFuzzer targets, which needs Clang" OFF)
set(HALOGRAPH_CUDA AUTO CACHE STRING "Build the GPU back end: ON, OFF or AUTO")

# Not native, so that a build also runs on a cluster's other machines.
include(CheckCXXSourceRuns)
check_cxx_source_runs("int main() { return !__builtin_cpu_supports(\"avx2\"); }" HALOGRAPH_HAS_AVX2)
if(HALOGRAPH_HAS_AVX2)
  set(cpu_arch x86-64-v3)
endif()
set(HALOGRAPH_CPU_ARCH "${cpu_arch}" CACHE STRING "The -march value for the CPU back end, if any")
# Eigen would allocate in another way under that flag, and the linker mixes its inline functions.
add_compile_definitions($<$<COMPILE_LANGUAGE:CXX>:EIGEN_MAX_ALIGN_BYTES=32>)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
elseif(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  # Inside a project that names no build type. This sets it for these folders alone.
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

include(cmake/Cuda.cmake)
include(cmake/Targets.cmake)
find_package(fmt REQUIRED)

set(library_folders kernels core graph parallel nn datasets train models tasks cli)
foreach(folder ${library_folders})
  add_subdirectory(${folder})
endforeach()
halograph_join(${library_folders})

if(HALOGRAPH_PYTHON)
  add_subdirectory(python)
endif()

if(HALOGRAPH_INSTALL)
  include(cmake/Install.cmake)
endif()

if(HALOGRAPH_TESTS)
  enable_testing()
  foreach(folder examples benchmarks tests)
    add_subdirectory(${folder})
  endforeach()
endif()

if(HALOGRAPH_TESTS OR HALOGRAPH_FUZZ)
  add_subdirectory(fuzz)
endif()
