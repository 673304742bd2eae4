# LLVM is linked statically, because hosts such as Julia and Numba carry their own. llvm-config
# names just the libraries that are needed, where LLVM's CMake package asks for many more.
find_program(LLVM_CONFIG NAMES llvm-config-22 llvm-config REQUIRED)
function(ask_llvm variable)
  execute_process(COMMAND ${LLVM_CONFIG} ${ARGN} OUTPUT_VARIABLE answer COMMAND_ERROR_IS_FATAL ANY)
  separate_arguments(answer UNIX_COMMAND "${answer}")
  set(${variable} ${answer} PARENT_SCOPE)
endfunction()

ask_llvm(llvm_version --version)
if(NOT llvm_version MATCHES "^22\\.")
  message(FATAL_ERROR "Adjoin needs LLVM 22, but ${LLVM_CONFIG} is ${llvm_version}: set LLVM_CONFIG")
endif()
ask_llvm(llvm_headers --includedir)
ask_llvm(llvm_libraries --link-static --libfiles orcjit native passes)
find_library(ZLIB_LIBRARY z REQUIRED)
find_library(ZSTD_LIBRARY zstd REQUIRED)
find_package(Threads REQUIRED)

adjoin_layer(jit adjoin_ad adjoin_gc)
target_include_directories(adjoin_jit SYSTEM PRIVATE ${llvm_headers})
target_link_libraries(adjoin_jit PRIVATE ${llvm_libraries} ${ZLIB_LIBRARY} ${ZSTD_LIBRARY}
                                         Threads::Threads)
