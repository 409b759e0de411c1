find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)

halograph_library(core
  SOURCES
    autograd.cpp axis_ops.cpp context.cpp dlpack.cpp gradient_watch.cpp host_memory.cpp memory.cpp
    ops.cpp shape_ops.cpp step_recorder.cpp tensor.cpp
  USES kernels)
target_include_directories(halograph_core SYSTEM PRIVATE ${DLPACK_INCLUDE_DIR})
