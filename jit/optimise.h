// LLVM's part in optimising: cleaning up after lowering, and vectorising.
#pragma once

namespace llvm {
class Module;
class TargetMachine;
}  // namespace llvm

namespace adjoin::jit {

// Sets those of LLVM's options that have no other interface. They are private to this library's
// copy of LLVM. Call it once, before any pass runs.
void tune_llvm();

void optimise(llvm::Module& module, llvm::TargetMachine& target);
void sanitize_threads(llvm::Module& module, llvm::TargetMachine& target);

}  // namespace adjoin::jit
