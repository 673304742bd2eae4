// `exp` and `tanh` of vectors, written out where they are called.
#pragma once

namespace llvm {
class Function;
}

namespace adjoin::jit {

// A call into libmvec spills every vector register, and costs more than the arithmetic. This
// replaces those that the vectoriser made. `exp` is within 1 unit in the last place, `tanh` within 3.
void inline_vector_math(llvm::Function& function);

}  // namespace adjoin::jit
