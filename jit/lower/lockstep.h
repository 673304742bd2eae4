// Lowers a `for` whose iterations run in lockstep: see ir/analysis/lockstep.h.
#pragma once

#include "jit/lower/regions.h"

namespace adjoin::jit {

// Whole groups of iterations go first. Those that are left run in the plain loop.
void lower_in_lockstep(Emitter& emitter, const ir::LoopPlans& plans, const ir::Op& loop);

}  // namespace adjoin::jit
