// From a program in core form to LLVM IR.
#pragma once

#include <span>

#include "jit/compile.h"

namespace llvm {
class Module;
}

namespace adjoin::jit {

class Lines;

// Fills `module`, and gives all of its object but the bytes. `lines` may be null.
Object lower(const ad::Program& program, const Options& options,
             std::span<const Boundary> boundaries, llvm::Module& module, Lines* lines);

}  // namespace adjoin::jit
