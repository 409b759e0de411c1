set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS CXX)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(Threads REQUIRED)

halograph_library(parallel
  SOURCES
    agreement.cpp device_graph.cpp devices.cpp doctor.cpp edge_lists.cpp edges.cpp pooling.cpp
    gradients.cpp halo_exchange.cpp launch.cpp
    lone_rank.cpp path_checks.cpp placement.cpp propagator.cpp row_index.cpp sparse_block.cpp
    threads.cpp tile_matrix.cpp tiled_filter.cpp tiled_pass.cpp
    transport/in_process.cpp transport/mpi_team.cpp transport/mpi_transport.cpp
    transport/team.cpp transport/thread_team.cpp transport/transport.cpp
  USES graph
  PRIVATE MPI::MPI_CXX OpenMP::OpenMP_CXX Threads::Threads)
set_source_files_properties(launch.cpp PROPERTIES
  COMPILE_DEFINITIONS HALOGRAPH_VERSION="${PROJECT_VERSION}")

if(HALOGRAPH_WITH_NCCL)
  target_sources(halograph_parallel PRIVATE transport/nccl.cpp)
  target_link_libraries(halograph_parallel PRIVATE NCCL::nccl CUDA::cudart)
else()
  target_sources(halograph_parallel PRIVATE transport/nccl_absent.cpp)
endif()
