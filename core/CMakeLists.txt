halograph_library(core
  SOURCES autograd.cpp axis_ops.cpp context.cpp memory.cpp ops.cpp shape_ops.cpp step_recorder.cpp tensor.cpp
  USES kernels)
