find_path(FFI_INCLUDE_DIR ffi.h REQUIRED)
find_library(FFI_LIBRARY ffi REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(adjoin SHARED ${sources})
# Its definitions must not meet the uses that the standard headers make of the same symbols.
set_source_files_properties(old_glibc.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(adjoin PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
target_include_directories(adjoin SYSTEM PRIVATE ${FFI_INCLUDE_DIR})
target_compile_definitions(adjoin PRIVATE ADJOIN_VERSION="${PROJECT_VERSION}")
target_link_libraries(adjoin PRIVATE adjoin_runtime ${FFI_LIBRARY})

# Only adjoin_* is exported, so the LLVM inside cannot meet a host's own. The library is never
# unloaded, because arrays and tapes may outlive whatever opened it.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(adjoin PRIVATE LINKER:--version-script=${exports},--gc-sections,-z,nodelete)
if(NOT ADJOIN_INSTRUMENT)  # a sanitizer's runtime is in the executable
  target_link_options(adjoin PRIVATE LINKER:--no-undefined)
endif()
set_target_properties(adjoin PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  LINK_DEPENDS ${exports})
