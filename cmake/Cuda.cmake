# Finds the CUDA toolkit and NCCL. Sets HALOGRAPH_WITH_CUDA and HALOGRAPH_WITH_NCCL.
set(HALOGRAPH_WITH_CUDA OFF)
set(HALOGRAPH_WITH_NCCL OFF)

if(HALOGRAPH_CUDA)
  find_program(CMAKE_CUDA_COMPILER NAMES $ENV{CUDACXX} nvcc PATHS /usr/local/cuda/bin)
  if(NOT CMAKE_CUDA_COMPILER AND NOT HALOGRAPH_CUDA STREQUAL "AUTO")
    message(FATAL_ERROR "HALOGRAPH_CUDA is ON, but nvcc was not found: put it on PATH")
  endif()
endif()
if(NOT HALOGRAPH_CUDA OR NOT CMAKE_CUDA_COMPILER)
  message(STATUS "halograph: CPU-only build (no CUDA toolkit in use)")
  return()
endif()

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90a-real 90-virtual)
endif()
enable_language(CUDA)
find_package(CUDAToolkit 12 REQUIRED)
set(HALOGRAPH_WITH_CUDA ON)

# CMake before 3.25.2 does not know nvcc's flag for C++20.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA_STANDARD 20)

find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
find_library(NCCL_LIBRARY nccl HINTS ${CUDAToolkit_LIBRARY_DIR})
if(NCCL_INCLUDE_DIR AND NCCL_LIBRARY)
  add_library(NCCL::nccl UNKNOWN IMPORTED)
  set_target_properties(NCCL::nccl PROPERTIES
    IMPORTED_LOCATION ${NCCL_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES ${NCCL_INCLUDE_DIR})
  set(HALOGRAPH_WITH_NCCL ON)
  message(STATUS "halograph: CUDA ${CUDAToolkit_VERSION} with NCCL")
elseif(HALOGRAPH_CUDA STREQUAL "AUTO")
  message(WARNING "halograph: NCCL was not found, so this build uses one GPU at a time. "
                  "Install libnccl-dev to use several.")
else()
  message(FATAL_ERROR "HALOGRAPH_CUDA is ON, but NCCL was not found: install libnccl-dev")
endif()
