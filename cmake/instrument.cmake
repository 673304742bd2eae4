# One build that serves the sanitizers, the measure of coverage and the fuzzers.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  message(FATAL_ERROR "ADJOIN_INSTRUMENT needs Clang")
endif()
set(CMAKE_C_FLAGS_RELEASE "-O1")
set(CMAKE_CXX_FLAGS_RELEASE "-O1")

# The check of a callee's type reads the bytes before it, and generated code may begin a page.
set(instruments -fsanitize=address,undefined -fno-sanitize=function -fprofile-instr-generate)
add_compile_options(${instruments} -fno-sanitize-recover=all -fcoverage-mapping -gline-tables-only
                    -fno-omit-frame-pointer)
add_link_options(${instruments})
# An index past the size of a vector may lie within its capacity, where no sanitizer sees it.
add_compile_definitions(_GLIBCXX_ASSERTIONS)

# Lets libFuzzer see which branches a layer takes. Tracing comparisons too is slow, and pays only
# where bytes are decoded.
function(adjoin_guide_fuzzer layer)
  target_compile_options(adjoin_${layer} PRIVATE -fsanitize=fuzzer-no-link)
  if(NOT layer STREQUAL runtime)
    target_compile_options(adjoin_${layer} PRIVATE -fno-sanitize-coverage=trace-cmp)
  endif()
endfunction()
