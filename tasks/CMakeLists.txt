find_package(OpenMP REQUIRED COMPONENTS CXX)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
halograph_library(tasks
  SOURCES ${sources}
  USES models
  PRIVATE OpenMP::OpenMP_CXX)
