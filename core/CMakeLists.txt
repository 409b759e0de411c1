find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
halograph_library(core SOURCES ${sources} USES kernels)
target_include_directories(halograph_core SYSTEM PRIVATE ${DLPACK_INCLUDE_DIR})
