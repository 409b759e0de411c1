set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS CXX)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(Threads REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX /nccl[a-z_]*\\.cpp$)
halograph_library(parallel
  SOURCES ${sources}
  USES graph
  PRIVATE OpenMP::OpenMP_CXX Threads::Threads)
target_include_directories(halograph_parallel SYSTEM PRIVATE ${MPI_CXX_INCLUDE_DIRS})
target_compile_definitions(halograph_parallel PRIVATE ${MPI_CXX_COMPILE_DEFINITIONS})
set(mpi_libraries ${MPI_CXX_LIBRARIES})
list(FILTER mpi_libraries INCLUDE REGEX "/libmpi(ch|_[a-z]+)?\\.so")
list(FILTER mpi_libraries EXCLUDE REGEX "/libmpi_cxx")
if(NOT mpi_libraries)
  message(FATAL_ERROR "halograph needs MPI as a shared library, but found '${MPI_CXX_LIBRARIES}'.")
endif()
list(GET mpi_libraries 0 mpi_library)
halograph_load_on_demand(halograph_parallel transport/mpi.cpp HALOGRAPH_MPI_FILE ${mpi_library})
set_source_files_properties(launch/launch.cpp PROPERTIES
  COMPILE_DEFINITIONS HALOGRAPH_VERSION="${PROJECT_VERSION}")

if(HALOGRAPH_WITH_NCCL)
  target_sources(halograph_parallel PRIVATE transport/nccl.cpp)
  target_link_libraries(halograph_parallel PRIVATE CUDA::cudart_static)
  target_include_directories(halograph_parallel SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
  halograph_load_on_demand(halograph_parallel transport/nccl.cpp
    HALOGRAPH_NCCL_FILE ${NCCL_LIBRARY})
else()
  target_sources(halograph_parallel PRIVATE transport/nccl_absent.cpp)
endif()
