foreach(example dcrnn_paper own_cell own_model ragged_batches)
  halograph_program(${example} SOURCES ${example}.cpp)
  set_target_properties(${example} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endforeach()
