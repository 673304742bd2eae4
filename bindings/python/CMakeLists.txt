# The extension `_adjoin`. A checkout imports it from <build>/python, and a wheel installs it beside
# the package, which then holds libadjoin.so.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(
  COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(adjoin_python NB_SUPPRESS_WARNINGS NOMINSIZE ${sources})
target_include_directories(adjoin_python PRIVATE ${PROJECT_SOURCE_DIR}/abi)
# Without it, nanobind checks for the GIL at each change of a reference count.
target_compile_definitions(adjoin_python PRIVATE NDEBUG)
target_link_libraries(adjoin_python PRIVATE adjoin Python::NumPy ${CMAKE_DL_LIBS})
set_target_properties(adjoin_python PROPERTIES
  OUTPUT_NAME _adjoin
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/python)
