// The last passes: what the code generator needs to be told, and could not find out itself.
#pragma once

#include "ir/analysis/origins.h"
#include "ir/ir.h"

namespace adjoin::ir {

// Counts the work of each loop and each call towards a safepoint. An innermost `for` is counted
// from outside, so that it can still vectorise, and so is a nest that makes one pass over an array.
void place_safepoints(Function& fn);

// Cuts a large function into small ones. LLVM's time grows much faster than a function's length.
// `whole_weight` is about the number of operations up to which one is left as it is.
void outline_large_functions(Module& module, int whole_weight);

// Flags the arrays of numbers that die with their region, so that they need no collector.
void scope_allocations(Function& fn, const Origins& origins);

// Gives accesses that can touch the same memory the same Op::alias_class.
void classify_accesses(Module& module, const Origins& origins);

}  // namespace adjoin::ir
