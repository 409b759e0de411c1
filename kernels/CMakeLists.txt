find_package(Eigen3 REQUIRED NO_MODULE)
find_package(OpenMP REQUIRED COMPONENTS CXX)

set(cpu_arithmetic cpu/arrays.cpp cpu/cell_map.cpp cpu/dense.cpp cpu/elementwise.cpp cpu/sparse.cpp
  cpu/training.cpp fused/cpu_tiles.cpp layers/layer_kernels.cpp)
halograph_library(kernels
  SOURCES backend.cpp shared_library.cpp cpu/backend.cpp cpu/threads.cpp
    forecast/forecast_kernels.cpp ${cpu_arithmetic}
  PRIVATE Eigen3::Eigen OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})
target_compile_definitions(halograph_kernels PRIVATE EIGEN_DONT_PARALLELIZE)
# GCC warns about the deliberately undefined registers in its own AVX-512 headers.
set_source_files_properties(${cpu_arithmetic} PROPERTIES COMPILE_OPTIONS
  "$<$<BOOL:${HALOGRAPH_CPU_ARCH}>:-march=${HALOGRAPH_CPU_ARCH}>;$<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>")
if(CMAKE_CXX_FLAGS MATCHES "sanitize=address")
  # That check keeps Eigen's sums out of registers, and makes its products 14 times as slow.
  set_property(SOURCE ${cpu_arithmetic} APPEND PROPERTY COMPILE_OPTIONS
    -O2 -fno-sanitize-address-use-after-scope)
elseif(CMAKE_CXX_FLAGS MATCHES "sanitize=thread")
  # Unoptimised, every access to a local variable would be checked.
  set_property(SOURCE fused/cpu_tiles.cpp APPEND PROPERTY COMPILE_OPTIONS -O2)
endif()

if(HALOGRAPH_WITH_CUDA)
  target_sources(halograph_kernels PRIVATE
    cuda/backend.cpp cuda/blas.cpp cuda/copy_checker.cpp cuda/cusparse_product.cpp cuda/gpus.cpp
    cuda/device_checks.cpp cuda/device_scope.cpp cuda/host_kernels.cpp cuda/libraries.cpp
    cuda/staging.cpp
    cuda/attention.cu cuda/cell_map.cu cuda/copies.cu cuda/small_products.cu fused/tile_hop.cu
    cuda/dot_products.cu cuda/elementwise.cu cuda/reduce.cu cuda/row_norms.cu cuda/sorting.cu
    cuda/map_program.cu cuda/peers.cu
    cuda/strided_copy.cu layers/attention.cu layers/calendar.cu layers/mlp.cu
    layers/half_product.cpp layers/halves.cu layers/narrow_product.cu layers/residual_norm.cu
    layers/dense_hops.cu layers/outer_sums.cu layers/packing.cu
    layers/shares.cu forecast/forecast_kernels.cu
    cuda/stream_link.cpp cuda/sparse.cu cuda/training.cu fused/tile_backward.cu fused/tile_product.cu
    fused/pack_gates.cu resident/launch.cpp resident/resident_product.cu resident/run.cpp
    resident/sum_pieces.cu resident/team_product.cu)
  set_source_files_properties(forecast/forecast_kernels.cpp PROPERTIES
    COMPILE_DEFINITIONS HALOGRAPH_LAUNCHES_FORECASTS)
  target_compile_options(halograph_kernels PRIVATE
    "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;-lineinfo>")
  target_link_libraries(halograph_kernels PRIVATE CUDA::cudart_static)
  halograph_load_on_demand(halograph_kernels cuda/libraries.cpp
    HALOGRAPH_CUBLAS_FILE ${CUDA_cublasLt_LIBRARY})
  halograph_load_on_demand(halograph_kernels cuda/libraries.cpp
    HALOGRAPH_CUSPARSE_FILE ${CUDA_cusparse_LIBRARY})
else()
  target_sources(halograph_kernels PRIVATE cuda/absent.cpp layers/absent.cpp)
endif()
