file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
halograph_library(models SOURCES ${sources} USES train)
# The ready models' files use the same names, so a unity build must keep them apart.
set_target_properties(halograph_models PROPERTIES UNITY_BUILD OFF)
