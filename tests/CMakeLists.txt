find_package(doctest REQUIRED)

# With instruments, optimising the tests' own code takes longer than it saves.
if(ADJOIN_INSTRUMENT)
  add_compile_options(-O0)
endif()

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
  set_tests_properties(${name} PROPERTIES TIMEOUT 2400)
endfunction()

# The layers below the JIT are tested without LLVM, which makes them quick to link.
adjoin_doctest(core_tests ir rules ad)

adjoin_doctest(native_tests gc jit runtime property)
target_link_libraries(native_tests PRIVATE adjoin_runtime adjoin)

adjoin_doctest(task_tests tasks)
target_link_libraries(task_tests PRIVATE adjoin)

# It replaces operator new. Its mimalloc, which Adjoin then finds loaded, uses that too.
adjoin_doctest(fault_tests faults)
target_link_libraries(fault_tests PRIVATE adjoin -Wl,--no-as-needed visible_mimalloc)
set_target_properties(fault_tests PROPERTIES ENABLE_EXPORTS ON)
add_test(NAME tasks_without_threads COMMAND fault_tests --no-skip "--test-case=*no thread*")
set_tests_properties(tasks_without_threads PROPERTIES TIMEOUT 300)
add_library(visible_mimalloc SHARED embed/visible_mimalloc.cpp)
set_target_properties(visible_mimalloc PROPERTIES
  OUTPUT_NAME mimalloc SOVERSION 2 LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/embed)

add_subdirectory(abi)
add_subdirectory(fuzz)
add_subdirectory(released)
if(ADJOIN_INSTRUMENT)
  # Adjoin prefers a mimalloc that lies beside it, and the sanitizer sees through this one.
  foreach(folder . tests tests/fuzz)
    string(MAKE_C_IDENTIFIER mimalloc_in_${folder} stand_in)
    add_library(${stand_in} SHARED embed/visible_mimalloc.cpp)
    set_target_properties(${stand_in} PROPERTIES
      OUTPUT_NAME mimalloc SOVERSION 2 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
    add_dependencies(adjoin_gc ${stand_in})
  endforeach()
else()
  add_subdirectory(sanitized)
  add_subdirectory(embed)
endif()
