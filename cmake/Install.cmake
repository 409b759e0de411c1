# A prefix that can be moved, and a Debian package of it.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# CMake makes room for a search path that it rewrites on installing with empty entries, and those
# mean the current folder. So nothing is rewritten: the installed program is linked by itself.
halograph_program(halograph_installed SOURCES cli/main.cpp PRIVATE halograph::halograph)
file(RELATIVE_PATH to_library ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(halograph_installed PROPERTIES OUTPUT_NAME halograph
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/to-install INSTALL_RPATH $ORIGIN/${to_library})
set_target_properties(halograph_installed halograph_shared PROPERTIES BUILD_WITH_INSTALL_RPATH ON)
set_target_properties(halograph_shared PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
add_dependencies(halograph halograph_installed)

install(TARGETS halograph_installed)
install(TARGETS halograph_shared EXPORT halograph INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
foreach(folder ${library_folders})
  install(DIRECTORY ${folder}/include/ TYPE INCLUDE)
endforeach()
install(DIRECTORY ${PROJECT_BINARY_DIR}/include/ TYPE INCLUDE)
install(FILES CHANGELOG.md LICENSE README.md TYPE DOC)
install(DIRECTORY docs examples TYPE DOC PATTERN CMakeLists.txt EXCLUDE)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/halograph)
install(EXPORT halograph
  NAMESPACE halograph:: FILE halographConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(halographConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/halographConfigVersion.cmake DESTINATION ${package_folder})

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The halograph authors" CACHE STRING "The Debian package's maintainer")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "ca-certificates, tzdata")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "openmpi-bin, tzdata-legacy")
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
include(CPack)
