// `exp` and `tanh` of vectors, written out where they are called.
#pragma once

namespace llvm {
class Function;
}

namespace adjoin::jit {

// A call into libmvec spills every vector register, and costs more than the arithmetic. This
// replaces those that the vectoriser made. Both are within 4 units in the last place.
void inline_vector_math(llvm::Function& function);

}  // namespace adjoin::jit
