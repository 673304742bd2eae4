// The passes that take a verified module to core form (docs/ir.md), in the order in which they run.
// Each is one walk, or one walk for each level of nesting.
#pragma once

#include "ir/ir.h"

namespace adjoin::ir {

// Turns the tapes that a host wrote into linked lists of ordinary objects, which makes an
// unbalanced `pop` a plain failure.
void lower_tapes(Module& module);

// Gives each spawned function a wrapper that leaves its result in memory, and makes the new value
// of an atomic plain arithmetic on the old one. Throws Error if the module has the operations that
// only later passes may make.
void lower_tasks(Module& module);

// Makes each implicit test (bounds, overflow, null, casts) a `check` of its own, which other passes
// can then prove, move or catch.
void expand_checks(Function& fn);

// Turns `try` into exits. A failure that is caught has to be differentiated up to the point where
// it happened, so it becomes plain control flow; a callee gets a twin that returns its error.
// `returns_errors`, which nothing may call, is made to do so itself.
void lower_handlers(Module& module, Function* returns_errors = nullptr);

// Turns `break`, `continue` and `return` into conditions on a variable, so that every region has
// one way out, and the way that was taken is a value that a tape can hold.
void lower_exits(Function& fn);

// Splits tuples and unions into their leaves, in parameters and results too.
void flatten_aggregates(Function& fn);

// Leaves to `make_zero` only the references that may share memory. A lone array gets an `alloc`.
void expand_zeros(Function& fn);

// Turns variables into SSA values. It assumes that lower_exits has run.
void promote_variables(Function& fn);

}  // namespace adjoin::ir
