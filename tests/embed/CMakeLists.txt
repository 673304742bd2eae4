# Mote again, under AddressSanitizer, together with those of Adjoin's layers that touch its objects.
# The compiler's layers are linked as they are.
add_executable(mote_sanitized)
foreach(part mote adjoin adjoin_runtime adjoin_gc)
  target_sources(mote_sanitized PRIVATE $<FILTER:$<TARGET_PROPERTY:${part},SOURCES>,EXCLUDE,/Unity/>)
  target_include_directories(mote_sanitized PRIVATE $<TARGET_PROPERTY:${part},INCLUDE_DIRECTORIES>)
  target_compile_definitions(mote_sanitized PRIVATE $<TARGET_PROPERTY:${part},COMPILE_DEFINITIONS>)
endforeach()
target_compile_options(mote_sanitized PRIVATE -fsanitize=address -O0 -g1)
target_link_options(mote_sanitized PRIVATE -fsanitize=address)
target_link_libraries(mote_sanitized PRIVATE adjoin_jit TBB::tbb ${FFI_LIBRARY})
set_target_properties(mote_sanitized PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

# Adjoin prefers a mimalloc that lies beside it.
add_dependencies(mote_sanitized visible_mimalloc)
