find_package(CLI11 REQUIRED)

halograph_helper(workloads workloads.cpp)

halograph_program(halograph-bench
  SOURCES main.cpp modes.cpp
  PRIVATE halograph_workloads CLI11::CLI11 fmt::fmt)
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)

halograph_program(halograph-bench-series
  SOURCES series_costs.cpp
  PRIVATE halograph_workloads CLI11::CLI11 fmt::fmt)
set_source_files_properties(series_costs.cpp PROPERTIES COMPILE_OPTIONS -O1)

halograph_program(halograph-breadth SOURCES breadth.cpp PRIVATE halograph_whole)
halograph_program(halograph-bench-models SOURCES models.cpp PRIVATE halograph_workloads)

if(HALOGRAPH_WITH_CUDA)
  find_package(benchmark REQUIRED)
  halograph_program(halograph-bench-sparse
    SOURCES sparse_product.cpp
    PRIVATE halograph_workloads benchmark::benchmark CUDA::cudart_static CUDA::cusparse fmt::fmt)
endif()

halograph_program(halograph-bench-files SOURCES files.cpp PRIVATE halograph_datasets fmt::fmt)
