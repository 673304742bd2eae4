// The derivative of a running maximum or minimum is that of the one candidate that wins.
#pragma once

#include "ir/analysis/effects.h"

namespace adjoin::ad {

// Has a loop note the winner's index, and computes that candidate again after it. The result takes
// its derivative from there, so the loop itself needs no tape and no reverse.
void differentiate_winners(ir::Function& fn, const ir::Effects& effects);

}  // namespace adjoin::ad
