# What a wheel holds besides the package's Python. auditwheel adds the libraries that these are
# linked to, but cannot know of mimalloc, which libadjoin.so opens from its own folder.
set_target_properties(adjoin_python PROPERTIES INSTALL_RPATH "$ORIGIN/adjoin")
set_target_properties(adjoin_cli PROPERTIES INSTALL_RPATH "$ORIGIN" OUTPUT_NAME adjoin-cli)
install(TARGETS adjoin_python LIBRARY DESTINATION .)
install(FILES bindings/python/_adjoin.pyi bindings/python/_adjoin_cli.py DESTINATION .)
install(TARGETS adjoin adjoin_cli LIBRARY DESTINATION adjoin RUNTIME DESTINATION adjoin)
install(CODE "execute_process(COMMAND_ERROR_IS_FATAL ANY
  COMMAND \"${CMAKE_STRIP}\" --strip-all -K __jit_debug_descriptor -K __jit_debug_register_code
          libadjoin.so adjoin-cli
  WORKING_DIRECTORY \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/adjoin\")")

find_library(MIMALLOC_LIBRARY NAMES libmimalloc.so.2 libmimalloc.so.3 REQUIRED)
cmake_path(GET MIMALLOC_LIBRARY FILENAME mimalloc_name)
file(REAL_PATH ${MIMALLOC_LIBRARY} mimalloc_file)
install(FILES ${mimalloc_file} DESTINATION adjoin RENAME ${mimalloc_name})

# The notices of the libraries inside, where Debian keeps them.
foreach(package llvm-22-dev libffi-dev libmimalloc-dev libtbb-dev libxxhash-dev libzstd-dev)
  install(FILES /usr/share/doc/${package}/copyright OPTIONAL
          DESTINATION ${SKBUILD_METADATA_DIR}/licenses RENAME ${package}.txt)
endforeach()
file(GLOB nanobind_licence ${nanobind_DIR}/../../nanobind-*.dist-info/licenses/LICENSE)
install(FILES ${nanobind_licence} DESTINATION ${SKBUILD_METADATA_DIR}/licenses RENAME nanobind.txt)
