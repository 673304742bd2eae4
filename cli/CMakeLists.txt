file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(adjoin_cli ${sources})
target_link_libraries(adjoin_cli PRIVATE adjoin)
set_target_properties(adjoin_cli PROPERTIES
  OUTPUT_NAME adjoin
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
