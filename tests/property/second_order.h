// Makes a random program into one that takes its derivative, so that every trial is of second
// order.
#pragma once

#include "tests/property/engine.h"
#include "tests/property/program.h"

namespace adjoin::testing {

// @main becomes @inner. The new @main returns a number made from the derivative, and all that
// `autodiff` gives. `mode` is forward or reverse.
Program with_inner_derivative(Program program, ad::Mode mode);

// The oracle's `autodiff`: what an unoptimised thunk would run, interpreted on dual numbers.
Outcome run_autodiff(const ir::Module& module, const ir::Op& op, const Data& operands, Heap& heap,
                     const ir::interpreter::Environment& environment);

}  // namespace adjoin::testing
