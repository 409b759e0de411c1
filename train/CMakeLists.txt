find_package(Eigen3 REQUIRED NO_MODULE)
find_package(nlohmann_json REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
halograph_library(train
  SOURCES ${sources}
  USES nn datasets
  PRIVATE Eigen3::Eigen nlohmann_json::nlohmann_json)
