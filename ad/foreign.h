// A C function has no derivative, so a call that would lose one becomes an error, if it is reached.
#pragma once

#include "ad/forward.h"

namespace adjoin::ad {

void refuse_if_active_foreign(const ir::Op& call, const ActivityAnalysis& activity,
                              const Derivatives& derivatives, ir::Builder& b);

}  // namespace adjoin::ad
