cmake_minimum_required(VERSION 3.25)
project(adjoin VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_C_STANDARD 99)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)

# Sources are compiled ten at a time, which takes a third as long. So the names in the unnamed
# namespaces of one layer have to differ.
option(CMAKE_UNITY_BUILD "Compile several sources together" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 10)
# clang-tidy looks for its settings above the file that includes them.
foreach(folder bench tests)
  if(EXISTS ${PROJECT_SOURCE_DIR}/${folder}/.clang-tidy)
    configure_file(${folder}/.clang-tidy ${folder}/.clang-tidy COPYONLY)
  endif()
endforeach()

option(ADJOIN_TESTS "Build the tests, the embedding example and the benchmarks" ON)
option(ADJOIN_PYTHON "Build the Python binding" OFF)
option(ADJOIN_INSTRUMENT "Build for AddressSanitizer, UBSan, coverage and libFuzzer" OFF)
if(ADJOIN_INSTRUMENT)
  include(cmake/instrument.cmake)
endif()

# A layer is a static library of every source in the calling folder.
function(adjoin_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(adjoin_${name} STATIC ${sources})
  target_include_directories(adjoin_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(adjoin_${name} PUBLIC ${ARGN})
  if(ADJOIN_INSTRUMENT)
    adjoin_guide_fuzzer(${name})
  endif()
endfunction()

foreach(folder ir rules ad gc jit runtime abi cli)
  add_subdirectory(${folder})
endforeach()

# What a user needs, without the tests.
add_custom_target(product)
add_dependencies(product adjoin adjoin_cli)

if(ADJOIN_PYTHON)
  add_subdirectory(bindings/python)
  add_dependencies(product adjoin_python)
endif()

if(SKBUILD)
  include(cmake/wheel.cmake)
else()
  include(cmake/install.cmake)
endif()

if(ADJOIN_TESTS)
  enable_testing()
  add_subdirectory(examples/embed)
  add_subdirectory(bench)
  add_subdirectory(tests)
  add_dependencies(product mote)
endif()
