add_executable(dispatch_bench dispatch.c)
target_link_libraries(dispatch_bench PRIVATE adjoin m)

add_executable(disk_hit_bench disk_hit.c)
target_link_libraries(disk_hit_bench PRIVATE adjoin)

# run.py builds these in several ways. This target gives the linter their flags.
add_library(baselines OBJECT EXCLUDE_FROM_ALL gradients.c primals.c)
set_target_properties(baselines PROPERTIES C_STANDARD 11)
