file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(mote ${sources})
target_link_libraries(mote PRIVATE adjoin m)
set_target_properties(mote PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
