set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS CXX)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(Threads REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX /nccl[a-z_]*\\.cpp$)
halograph_library(parallel
  SOURCES ${sources}
  USES graph
  PRIVATE MPI::MPI_CXX OpenMP::OpenMP_CXX Threads::Threads)
set_source_files_properties(launch/launch.cpp PROPERTIES
  COMPILE_DEFINITIONS HALOGRAPH_VERSION="${PROJECT_VERSION}")

if(HALOGRAPH_WITH_NCCL)
  target_sources(halograph_parallel PRIVATE transport/nccl.cpp)
  target_link_libraries(halograph_parallel PRIVATE NCCL::nccl CUDA::cudart)
else()
  target_sources(halograph_parallel PRIVATE transport/nccl_absent.cpp)
endif()
