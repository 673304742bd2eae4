// Runs `kernel` operations: by the host's BLAS and LAPACK where they are bound, and else by loops.
#pragma once

#include <cstdint>

#include "jit/contract.h"
#include "runtime/blas.h"

namespace adjoin::runtime {

// Sets `call.info`, and gives a rough count of the work done. Throws gc::Failure if the operands
// do not fit each other, or one that is written overlaps another.
std::int64_t run_kernel(jit::KernelCall& call, const Blas& blas);

}  // namespace adjoin::runtime
