add_custom_target(examples)
foreach(example
    dcrnn_paper epidemic halo_layer large_graph own_cell own_model own_task ragged_batches
    streaming traffic)
  halograph_program(${example} SOURCES ${example}.cpp)
  set_target_properties(${example} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_dependencies(examples ${example})
endforeach()
