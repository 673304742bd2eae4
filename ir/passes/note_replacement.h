// Lets a chunk say whether it changed a carried value that only some iterations replace.
#pragma once

#include "ir/ir.h"

namespace adjoin::ir {

// `unchanged` starts with the carried value, and has every merge that it passes through. The loop
// gets one more result: whether the value that it gives is another than its initial one.
void note_replacement(Function& fn, Op& loop, const Values& unchanged);

}  // namespace adjoin::ir
