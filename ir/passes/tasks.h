// The passes that turn parallel loops into functions for the runtime to schedule.
//
// Until then a parallel loop is a `for` with a flag, so that earlier passes prove its checks and
// move its invariants as they would any other's.
#pragma once

#include "ir/analysis/origins.h"
#include "ir/ir.h"

namespace adjoin::ir {

// Makes each outermost `for.parallel` a `parallel` operation on a function that runs one chunk of
// it, and which nothing else calls. Makes that function, each spawned one and the entry end by
// releasing their locks and waiting for the tasks that they started.
void outline_tasks(Module& module, const Boundary& boundary);

// Gives each `parallel` a function of its own again, after its launcher may have been copied.
void separate_chunks(Module& module);

// Tells each `dynamic` operation whether its method will run beside other tasks.
void flag_shared_calls(Module& module, const Boundary& boundary);

// Tells the runtime which `parallel` operations may lock or wait, and that each safepoint is one at
// which other tasks may collect.
void flag_tasks(Module& module);

}  // namespace adjoin::ir
