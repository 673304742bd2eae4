// Local identities, one operation at a time. None changes a float result, but for the sign of a
// zero in a sum that is flagged `reassoc`.
#pragma once

#include "ir/builder.h"

namespace adjoin::ir {

// Gives a value that can stand for the result of `op`, or null; and may improve `op` in place.
// Whatever either needs is emitted with `b`, ahead of `op`.
Value* fold(Op& op, Builder& b);

}  // namespace adjoin::ir
