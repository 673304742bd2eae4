# What `cmake --install` gives: the library, its header, the command, and the two ways to find them.
# All paths are relative, so the installation can be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

file(RELATIVE_PATH libraries_from_command ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(adjoin_cli PROPERTIES INSTALL_RPATH "$ORIGIN/${libraries_from_command}")
install(TARGETS adjoin_cli)
install(TARGETS adjoin EXPORT adjoin INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES abi/adjoin.h TYPE INCLUDE)

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/adjoin)
install(EXPORT adjoin NAMESPACE adjoin:: FILE adjoin-config.cmake DESTINATION ${package})
write_basic_package_version_file(adjoin-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/adjoin-config-version.cmake DESTINATION ${package})

file(RELATIVE_PATH prefix_from_pc ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
string(REGEX REPLACE "/$" "" prefix_from_pc ${prefix_from_pc})
configure_file(cmake/adjoin.pc.in adjoin.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/adjoin.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
