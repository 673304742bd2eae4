// The gate between a host's text and the compiler: what passes here must compile.
//
// One walk, so tests can run it after every pass.
#pragma once

#include "ir/ir.h"

namespace adjoin::ir {

// Throws Error, with Fault::invalid_ir and the location of the first fault found.
void verify(const Module& module);

// The same, and the module must be in core form (docs/ir.md).
void verify_core(const Module& module);

}  // namespace adjoin::ir
