// The passes that put innermost loops in a shape that LLVM can vectorise, in the order in which
// they run, after differentiation. All but strip_loops reorder float sums or failures, so `strict`
// skips them. They leave variables, for promote_variables.
#pragma once

#include "ir/analysis/effects.h"
#include "ir/ir.h"

namespace adjoin::ir {

// The adjoint of a stencil adds to a[i - 1], a[i] and a[i + 1], so each iteration waits for the
// last. This keeps one of those sums. The others' terms go to scratch arrays, and a second loop
// gathers them.
void split_accumulates(Function& fn);

// Cuts a loop that no array's size bounds into strips, between which there can be a safepoint, and
// after which a deferred check is made.
void strip_loops(Function& fn);

// If a loop can only fail on tests of floats, notes the first failure and raises it after the loop.
// The caller must not see what later iterations write, so a loop that writes the caller's memory is
// instead run once without its writes, and keeps its checks only if that run fails.
void defer_checks(Function& fn, const Effects& effects);

// Keeps a sum into one element in a register until the loop ends.
void sink_accumulates(Function& fn);

// Lets the running sums that loops carry be reordered.
void mark_reductions(Function& fn);

}  // namespace adjoin::ir
