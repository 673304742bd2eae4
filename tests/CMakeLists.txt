find_package(doctest REQUIRED)

file(GLOB_RECURSE support CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC main.cpp ${support})
target_link_libraries(test_support PUBLIC doctest::doctest adjoin_ad)
target_compile_definitions(test_support PUBLIC ADJOIN_TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}")

# One executable of every source in the folders that follow its name.
function(adjoin_doctest name)
  list(TRANSFORM ARGN APPEND /*.cpp OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE test_support)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 1200)
endfunction()

# The layers below the JIT are tested without LLVM, which makes them quick to link.
adjoin_doctest(core_tests ir rules ad)

adjoin_doctest(native_tests gc jit runtime property)
target_link_libraries(native_tests PRIVATE adjoin_runtime adjoin)

adjoin_doctest(task_tests tasks)
target_link_libraries(task_tests PRIVATE adjoin)

add_subdirectory(sanitized)
add_subdirectory(abi)
add_subdirectory(embed)
