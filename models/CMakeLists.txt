file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
halograph_library(models SOURCES ${sources} USES train)
