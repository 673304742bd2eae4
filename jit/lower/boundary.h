// The two functions that stand between the C ABI and one of a program's entry functions.
#pragma once

#include "jit/lower/unit.h"

namespace adjoin::jit {

// Adds the boundary's Run function, and leaves the builder where it was.
llvm::Function* lower_run(Unit& unit, const Boundary& boundary);

// Exports the boundary's Run function, and then its native entry point.
void lower_boundary(Unit& unit, const Boundary& boundary);

}  // namespace adjoin::jit
