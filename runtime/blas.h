// The host's BLAS and LAPACK, as far as it has bound them.
#pragma once

#include <cstdint>

#include "runtime/functions.h"

namespace adjoin::runtime {

// A Fortran routine, which takes every argument by address.
struct BlasRoutine {
  const void* address = nullptr;
  bool is_wide = false;  // its integers have 64 bits

  // Whether it is bound, and can count this far.
  [[nodiscard]] bool reaches(std::int64_t largest) const {
    return address != nullptr && (is_wide || largest <= INT32_MAX);
  }
};

// The routines for one type of float.
struct BlasRoutines {
  BlasRoutines() = default;
  // Finds "dgemm_64_", or else "dgemm_", and so on, for a `prefix` of 'd'.
  BlasRoutines(const FunctionTable& functions, char prefix);

  BlasRoutine gemm, gemv, ger, syrk, trmm, trmv, trsm, trsv, potrf, getrf, syevd;
};

struct Blas {
  BlasRoutines singles;
  BlasRoutines doubles;
};

}  // namespace adjoin::runtime
