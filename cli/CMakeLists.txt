find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

# The commands are part of the library, so that a user's program can run them too.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
halograph_library(cli
  SOURCES ${sources}
  USES tasks
  PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
target_include_directories(halograph_cli PRIVATE ${PROJECT_BINARY_DIR}/include)
# Nothing here is hot, and its libraries are slow to optimise.
target_compile_options(halograph_cli PRIVATE -O0)

halograph_program(halograph SOURCES main.cpp PRIVATE halograph::halograph)
