find_package(Eigen3 REQUIRED NO_MODULE)
find_package(GTest REQUIRED)
find_package(nlohmann_json REQUIRED)
find_path(RAPIDCHECK_INCLUDE_DIR rapidcheck.h REQUIRED)
find_library(RAPIDCHECK_LIBRARY rapidcheck REQUIRED)
include(GoogleTest)

# Tests spend their time in the library, and compile several times faster this way.
add_compile_options(-O0)
# Files that are read together share their templates. GCC then takes them for headers, and would
# warn of their unnamed namespaces.
if(NOT CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 8)
endif()
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)

halograph_helper(test_support
  support/cells.cpp support/compare.cpp support/devices.cpp support/files.cpp support/samples.cpp
  support/scenarios.cpp)
set_source_files_properties(support/files.cpp PROPERTIES
  COMPILE_DEFINITIONS HALOGRAPH_SAMPLES="${CMAKE_CURRENT_SOURCE_DIR}/samples")
target_link_libraries(halograph_test_support PUBLIC GTest::gmock)

# One program for each folder, except that models/ shares that of train/.
# Tests share the cores, so their idle threads must not spin.
function(halograph_tests folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  halograph_program(test_${folder}
    SOURCES ${sources} PRIVATE halograph_test_support GTest::gtest_main ${ARGN})
  target_precompile_headers(test_${folder} PRIVATE <gmock/gmock.h> <halograph/halograph.hpp>)
  set_target_properties(test_${folder} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  gtest_discover_tests(test_${folder} TEST_PREFIX ${folder}. NO_PRETTY_VALUES
    DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
    PROPERTIES TIMEOUT 600 ENVIRONMENT OMP_WAIT_POLICY=passive)
endfunction()

halograph_tests(core)
target_include_directories(test_core SYSTEM PRIVATE ${DLPACK_INCLUDE_DIR})
halograph_tests(graph)
halograph_tests(parallel)
halograph_tests(nn Eigen3::Eigen nlohmann_json::nlohmann_json)
target_compile_definitions(test_nn PRIVATE PGT_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/nn/pgt")
halograph_tests(datasets)
halograph_tests(train ${RAPIDCHECK_LIBRARY})
file(GLOB model_tests CONFIGURE_DEPENDS models/*.cpp)
target_sources(test_train PRIVATE ${model_tests})
halograph_tests(forecast ${RAPIDCHECK_LIBRARY})
halograph_tests(tasks Eigen3::Eigen)
add_dependencies(test_tasks halograph classify links)
halograph_tests(cli nlohmann_json::nlohmann_json halograph_workloads)
target_compile_definitions(test_cli PRIVATE HALOGRAPH_INPUTS="${CMAKE_CURRENT_SOURCE_DIR}/inputs")
add_dependencies(test_cli halograph halograph-bench halograph-bench-series examples)
