# The targets are part of the ordinary tests. libFuzzer drives them in the instrumented build.
add_library(fuzz_targets STATIC bundle.cpp entry.cpp mutate_text.cpp text.cpp text_seeds.cpp)
target_link_libraries(fuzz_targets PUBLIC test_support adjoin_runtime)
target_link_libraries(native_tests PRIVATE fuzz_targets)
target_sources(native_tests PRIVATE replay_test.cpp)

add_library(fuzz_entry_points OBJECT fuzzer.cpp)
target_link_libraries(fuzz_entry_points PUBLIC fuzz_targets)
if(ADJOIN_INSTRUMENT)
  # With the shared library there would be two copies of each layer to keep counts for.
  add_executable(fuzzer $<TARGET_OBJECTS:adjoin>)
  target_link_libraries(fuzzer PRIVATE fuzz_entry_points ${FFI_LIBRARY})
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
  # The mutator runs for every input.
  target_compile_options(fuzz_targets PRIVATE -O1)
endif()
