find_package(Eigen3 REQUIRED NO_MODULE)
find_package(nanoflann REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_path(METIS_INCLUDE_DIR metis.h REQUIRED)
find_library(METIS_LIBRARY metis REQUIRED)
add_library(METIS::metis UNKNOWN IMPORTED GLOBAL)
set_target_properties(METIS::metis PROPERTIES
  IMPORTED_LOCATION ${METIS_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES ${METIS_INCLUDE_DIR})

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
halograph_library(graph
  SOURCES ${sources}
  USES core
  PRIVATE Eigen3::Eigen METIS::metis nanoflann::nanoflann OpenMP::OpenMP_CXX)
target_compile_definitions(halograph_graph PRIVATE EIGEN_DONT_PARALLELIZE)
