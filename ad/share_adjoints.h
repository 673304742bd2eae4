// Reverse mode flags each sum into an adjoint that tasks share, and such a sum is atomic. This
// finds cheaper ways for those in the function of a `parallel` that runs alone (docs/threads.md).
#pragma once

#include "ir/analysis/origins.h"

namespace adjoin::ad {

void share_adjoints(ir::Module& module, const ir::Boundary& boundary);

}  // namespace adjoin::ad
