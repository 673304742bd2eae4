# The tests of tasks again, under ThreadSanitizer, together with the layers that threads share. Such a
# runtime instruments the code that it generates.
add_executable(sanitized_task_tests)
foreach(part task_tests adjoin adjoin_runtime adjoin_gc)
  target_sources(sanitized_task_tests PRIVATE $<FILTER:$<TARGET_PROPERTY:${part},SOURCES>,EXCLUDE,/Unity/>)
  target_include_directories(sanitized_task_tests PRIVATE $<TARGET_PROPERTY:${part},INCLUDE_DIRECTORIES>)
  target_compile_definitions(sanitized_task_tests PRIVATE $<TARGET_PROPERTY:${part},COMPILE_DEFINITIONS>)
endforeach()
target_compile_options(sanitized_task_tests PRIVATE -fsanitize=thread -O0 -g1)
target_link_options(sanitized_task_tests PRIVATE -fsanitize=thread)
target_link_libraries(sanitized_task_tests PRIVATE test_support adjoin_jit TBB::tbb ${FFI_LIBRARY})
# Beside the stand-in for mimalloc, through which the sanitizer sees memory change hands.
set_target_properties(sanitized_task_tests PROPERTIES
  EXPORT_COMPILE_COMMANDS OFF RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/embed)
add_dependencies(sanitized_task_tests visible_mimalloc)

add_test(NAME sanitized_task_tests COMMAND sanitized_task_tests)
add_test(NAME sanitizer_sees_generated_code COMMAND sanitized_task_tests --no-skip --test-case=*racy*)
set_tests_properties(sanitized_task_tests sanitizer_sees_generated_code PROPERTIES TIMEOUT 1200)
set_tests_properties(sanitizer_sees_generated_code PROPERTIES
  PASS_REGULAR_EXPRESSION "ThreadSanitizer: data race")
