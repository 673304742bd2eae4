// Lowers a `for` whose iterations run in lockstep: see ir/analysis/lockstep.h.
#pragma once

#include "jit/lower/regions.h"

namespace adjoin::jit {

// Whole groups of iterations go first. `plain` lowers the loop as usual, for those that are left.
void lower_in_lockstep(Emitter& emitter, const ir::LoopPlans& plans, const ir::Op& loop,
                       RegionLowering& plain);

}  // namespace adjoin::jit
