// Lowers a jammed `for` inside another, which makes a tile of iterations that stays in registers.
#pragma once

#include "jit/lower/regions.h"

namespace adjoin::jit {

// `outer` lowers the loop around it. Any check that fails is for that loop to start again.
void lower_tile(Emitter& emitter, const ir::LoopPlans& plans, const ir::Op& loop,
                RegionLowering& outer);

}  // namespace adjoin::jit
