// The part of `fold` that looks through views, casts and allocations.
#pragma once

#include "ir/builder.h"

namespace adjoin::ir {

Value* fold_references(Op& op, Builder& b);

}  // namespace adjoin::ir
