// Rewrites of vectorised code, for what LLVM's x86 back end would compile badly.
#pragma once

namespace llvm {
class Function;
}  // namespace llvm

namespace adjoin::jit {

// Adds up the lanes of several vectors together, as a jammed loop has to when it ends.
void pair_reductions(llvm::Function& function);

// Gives a vector loop whose products are mostly masked for zero adjoints a second body without the
// masks, for the iterations in which no lane has a zero.
void bypass_masks(llvm::Function& function);

// Keeps selections from becoming branches or masked stores. It must come last, since LLVM's own
// clean-ups would undo it.
void steady_selections(llvm::Function& function);

}  // namespace adjoin::jit
