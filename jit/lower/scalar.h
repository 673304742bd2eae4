// Lowers arithmetic. Every operation is total, so none may leave LLVM a poison value.
#pragma once

#include "jit/lower/unit.h"

namespace adjoin::jit {

// `op` is one of the opcodes up to stop_gradient, other than select.
llvm::Value* lower_scalar(Unit& unit, const ir::Op& op, llvm::ArrayRef<llvm::Value*> operands);

// What LLVM may do to a float addition or multiplication that has these flags.
llvm::FastMathFlags float_freedom(const Options& options, ir::Flags flags = {});

}  // namespace adjoin::jit
