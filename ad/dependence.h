// Whether derivatives pass through memory between the iterations of a loop.
#pragma once

#include "ad/primal.h"

namespace adjoin::ad {

// Whether the reverse of `op` may run early, iteration by iteration. What it reads must not be
// written later, up to position `end`; and what it writes must be scratch, which it fills before
// each use and nothing reads afterwards.
bool keeps_derivatives_to_itself(const Primal& primal, ir::Op& op, int end);

// Whether the reverse of an innermost `for` may visit its indices in any order.
bool has_independent_iterations(const Primal& primal, const ir::Op& loop);

}  // namespace adjoin::ad
