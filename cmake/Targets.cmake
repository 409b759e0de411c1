function(halograph_warnings target)
  # Options are structs with designated initialisers, which leave fields out on purpose.
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wpedantic;-Wno-missing-field-initializers>")
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    # GCC 12 reports overlapping copies inside its own std::string.
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-Wno-restrict>)
  elseif(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # Later ones suspect any reference that comes from a call with a temporary argument.
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-Wno-dangling-reference>)
  endif()
  if(HALOGRAPH_WERROR)
    target_compile_options(${target} PRIVATE
      $<$<COMPILE_LANGUAGE:CXX>:-Werror> $<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings>)
  endif()
endfunction()

# One library per folder. It sees only the headers of what it USES, so includes point one way.
# Those in include/ are installed, and those in internal/ serve the other folders alone.
function(halograph_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES;PRIVATE")
  add_library(halograph_${name} STATIC ${arg_SOURCES})
  target_include_directories(halograph_${name} PUBLIC include internal PRIVATE .)
  target_compile_features(halograph_${name} INTERFACE cxx_std_20)
  list(TRANSFORM arg_USES PREPEND halograph_)
  target_link_libraries(halograph_${name} PUBLIC ${arg_USES} PRIVATE fmt::fmt ${arg_PRIVATE})
  halograph_warnings(halograph_${name})
  set_target_properties(halograph_${name} PROPERTIES POSITION_INDEPENDENT_CODE ON
    CXX_VISIBILITY_PRESET hidden CUDA_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  target_compile_options(halograph_${name} PRIVATE
    $<$<COMPILE_LANGUAGE:CXX>:-fno-semantic-interposition>)
endfunction()

# `source` loads `library` on demand, by the name that `macro` gives it. The library's folder is
# searched as if it had been linked.
function(halograph_load_on_demand target source macro library)
  execute_process(COMMAND ${CMAKE_COMMAND} -E env LC_ALL=C ${CMAKE_OBJDUMP} -p ${library}
    OUTPUT_VARIABLE headers)
  if(NOT headers MATCHES "SONAME +([^\n]+)")
    message(FATAL_ERROR "halograph loads ${library} on demand, so it must be a shared library.")
  endif()
  set_property(SOURCE ${source} APPEND PROPERTY COMPILE_DEFINITIONS ${macro}="${CMAKE_MATCH_1}")
  cmake_path(GET library PARENT_PATH folder)
  if(NOT folder IN_LIST CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES)
    target_link_options(${target} INTERFACE LINKER:-rpath,${folder})
  endif()
endfunction()

# Users link one shared library, and so need none of its own libraries' headers, nor nvcc.
function(halograph_join)
  add_library(halograph_shared SHARED)
  add_library(halograph::halograph ALIAS halograph_shared)
  foreach(folder ${ARGN})
    target_sources(halograph_shared PRIVATE $<TARGET_OBJECTS:halograph_${folder}>)
    target_link_libraries(halograph_shared PRIVATE halograph_${folder})
    target_include_directories(halograph_shared INTERFACE
      $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/${folder}/include>)
  endforeach()
  configure_file(cmake/version.hpp.in include/halograph/version.hpp)
  target_include_directories(halograph_shared INTERFACE
    $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>)
  target_compile_features(halograph_shared INTERFACE cxx_std_20)
  target_link_options(halograph_shared PRIVATE LINKER:-Bsymbolic-functions
    LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
  set_target_properties(halograph_shared PROPERTIES
    OUTPUT_NAME halograph EXPORT_NAME halograph LINKER_LANGUAGE CXX
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

  # The same code with its internals in view, for tests and benchmarks. Ready models register
  # themselves, so nothing would pull their objects out of an archive.
  add_library(halograph_whole INTERFACE)
  list(GET ARGN -1 last)
  target_link_libraries(halograph_whole INTERFACE halograph_${last})
  target_sources(halograph_whole INTERFACE $<TARGET_OBJECTS:halograph_models>)
  target_include_directories(halograph_whole INTERFACE ${PROJECT_BINARY_DIR}/include)
endfunction()

# Code that several programs share.
function(halograph_helper name)
  add_library(halograph_${name} STATIC ${ARGN})
  target_include_directories(halograph_${name} PUBLIC .)
  target_link_libraries(halograph_${name} PUBLIC halograph_whole fmt::fmt)
  halograph_warnings(halograph_${name})
endfunction()

function(halograph_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;PRIVATE")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_PRIVATE})
  halograph_warnings(${name})
endfunction()
