find_package(HDF5 REQUIRED COMPONENTS C CXX)
find_package(LibArchive REQUIRED)

set(targets archives graph_tables libcity many_times matrix_market npy pandas pgt safetensors signals)

add_library(halograph_fuzz_harness STATIC harness.cpp)
target_link_libraries(halograph_fuzz_harness PUBLIC halograph_train)
halograph_warnings(halograph_fuzz_harness)

# An ordinary build compiles the targets too, so that they keep up with the library.
foreach(name ${targets})
  if(HALOGRAPH_FUZZ)
    add_executable(fuzz_${name} ${name}.cpp)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer,address,undefined)
  else()
    add_library(fuzz_${name} OBJECT ${name}.cpp)
  endif()
  target_link_libraries(fuzz_${name} PRIVATE halograph_fuzz_harness)
  halograph_warnings(fuzz_${name})
endforeach()
target_link_libraries(fuzz_archives PRIVATE LibArchive::LibArchive)
target_link_libraries(fuzz_pandas PRIVATE ${HDF5_CXX_LIBRARIES})
target_include_directories(fuzz_pandas SYSTEM PRIVATE ${HDF5_INCLUDE_DIRS})

if(HALOGRAPH_FUZZ)
  foreach(library halograph_datasets halograph_train halograph_fuzz_harness)
    target_compile_options(${library} PRIVATE -O1 -g1 -D_GLIBCXX_ASSERTIONS
      -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all)
  endforeach()
endif()
