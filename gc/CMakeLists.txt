# mimalloc is opened at run time (see memory.cpp), so only its header is needed here.
find_path(MIMALLOC_INCLUDE_DIR mimalloc.h REQUIRED)
adjoin_layer(gc adjoin_ir ${CMAKE_DL_LIBS})
target_include_directories(adjoin_gc SYSTEM PRIVATE ${MIMALLOC_INCLUDE_DIR})
