// The passes that improve core form. LLVM could do some of this, but too late: whatever is still in
// a loop when it is differentiated may take a tape slot in every iteration, and every check that is
// left stops the loop from vectorising. Each is near linear in the size of the code.
#pragma once

#include "ir/analysis/effects.h"
#include "ir/ir.h"

namespace adjoin::ir {

// Folds constants and identities, shares equal computations, opens branches whose condition is
// known, turns small ones into selects, and removes what is dead; until little changes.
void simplify(Function& fn);

// Removes operations, results and carried values that nothing needs, and stores to memory that
// nothing reads.
void remove_dead_code(Function& fn);

// Removes the stores to a local array that come after the last read of their elements.
void remove_dead_stores(Function& fn, const Effects& effects);

// Inlines small callees, and those that are called once, innermost first. Large and recursive ones
// stay, to be differentiated and compiled once.
void inline_calls(Module& module, const std::vector<Function*>& entries);

// Turns the fields of an object that never leaves its function into SSA values.
void replace_objects(Function& fn);

// Decides the integer tests that loop bounds and earlier checks imply: most bounds and overflow
// checks, and whether an index can be negative.
void prove_checks(Function& fn);

// Moves loop-invariant arithmetic out of loops.
void hoist_invariants(Function& fn);

// The same, and also loads of references and integers that the loop cannot change. A moved load
// tests its own bounds, since the loop may not have reached it.
void hoist_loads(Function& fn, const Effects& effects);

// Replaces a load with the value that an earlier load or store left there.
void forward_loads(Function& fn, const Effects& effects);

// Tests an innermost loop's linear checks once, at its first and last index. If that fails, a copy
// of the loop with its checks runs instead, so errors and their side effects stay exact.
void hoist_checks(Function& fn);

// Turns `a[i] = a[i] + x` into `accumulate`, whose adjoint neither needs nor kills the old value.
void recognise_accumulates(Function& fn, const Effects& effects);

// Moves the allocation of an array into a loop that refills it in each iteration, if nothing else
// then keeps the iterations from running side by side.
void localise_scratch(Function& fn, const Effects& effects);

}  // namespace adjoin::ir
