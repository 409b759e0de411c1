add_custom_target(examples)
foreach(example
    classify dcrnn_paper epidemic halo_layer large_graph links own_cell own_model own_op own_task
    ragged_batches streaming traffic trajectories)
  set(source ${example}.cpp)
  if(example STREQUAL "own_op" AND HALOGRAPH_WITH_CUDA)
    # It has a CUDA kernel, for nvcc.
    set(source ${CMAKE_CURRENT_BINARY_DIR}/own_op.cu)
    configure_file(own_op.cpp ${source} COPYONLY)
  endif()
  halograph_program(${example} SOURCES ${source} PRIVATE halograph::halograph)
  set_target_properties(${example} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_dependencies(examples ${example})
endforeach()
