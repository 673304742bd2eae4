// The accesses of a `for` that move on with its index, and so never come back to an element.
#pragma once

#include <vector>

#include "ir/ir.h"

namespace adjoin::ir {

// Only those that every iteration makes, in order.
std::vector<const Op*> stepping_accesses(const Op& loop);

}  // namespace adjoin::ir
