find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
halograph_program(halograph
  SOURCES ${sources}
  PRIVATE CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)
# Nothing here is hot, and its libraries are slow to optimise.
target_compile_options(halograph PRIVATE -O0)
