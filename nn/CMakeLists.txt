file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
halograph_library(nn SOURCES ${sources} USES parallel)
