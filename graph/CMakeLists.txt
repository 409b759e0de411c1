find_package(Eigen3 REQUIRED NO_MODULE)
find_package(nanoflann REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_path(METIS_INCLUDE_DIR metis.h REQUIRED)
find_library(METIS_LIBRARY metis REQUIRED)
add_library(METIS::metis UNKNOWN IMPORTED GLOBAL)
set_target_properties(METIS::metis PROPERTIES
  IMPORTED_LOCATION ${METIS_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES ${METIS_INCLUDE_DIR})

halograph_library(graph
  SOURCES batching.cpp filter_tiles.cpp metis_cut.cpp neighbours.cpp normalise.cpp ordering.cpp partition.cpp
          shard.cpp shard_matrix.cpp shrink_halos.cpp snapshot.cpp tiling.cpp undirected.cpp
  USES core
  PRIVATE Eigen3::Eigen METIS::metis nanoflann::nanoflann OpenMP::OpenMP_CXX)
target_compile_definitions(halograph_graph PRIVATE EIGEN_DONT_PARALLELIZE)
