// Finds the BLAS and LAPACK that NumPy has loaded, so that both compute with one library.
#pragma once

#include "adjoin.h"

namespace adjoin::python {

// Imports NumPy's modules, so it needs the GIL, and must come first.
void find_blas();
void bind_blas(adjoin_session* session);

}  // namespace adjoin::python
