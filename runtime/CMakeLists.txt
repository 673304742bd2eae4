# xxHash is compiled from its header.
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_package(Threads REQUIRED)
find_package(TBB REQUIRED GLOBAL)
adjoin_layer(runtime adjoin_jit Threads::Threads TBB::tbb)
target_include_directories(adjoin_runtime SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
# The disk cache tells builds apart by this id.
target_link_options(adjoin_runtime INTERFACE LINKER:--build-id=sha1)
# Its loops stand in for BLAS, and touch every element around it.
set_source_files_properties(kernels.cpp PROPERTIES COMPILE_OPTIONS -O3)
