# The extension `_adjoin`. A checkout imports it from <build>/python, and a wheel installs it beside
# the package, which then holds libadjoin.so.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(
  COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(adjoin_python NB_SUPPRESS_WARNINGS NOMINSIZE
  native/arrays.cpp native/blas.cpp native/cache.cpp native/locks.cpp native/module.cpp
  native/session.cpp native/thunk.cpp)
target_include_directories(adjoin_python PRIVATE ${PROJECT_SOURCE_DIR}/abi)
target_link_libraries(adjoin_python PRIVATE adjoin Python::NumPy ${CMAKE_DL_LIBS})
set_target_properties(adjoin_python PROPERTIES
  OUTPUT_NAME _adjoin
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/python
  INSTALL_RPATH "$ORIGIN/adjoin")

if(SKBUILD)
  install(TARGETS adjoin_python LIBRARY DESTINATION . COMPONENT python)
  install(FILES $<TARGET_FILE:adjoin> DESTINATION adjoin
          RENAME $<TARGET_SONAME_FILE_NAME:adjoin> COMPONENT python)
endif()
