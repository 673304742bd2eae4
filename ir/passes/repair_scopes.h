// For passes that move code into regions of its own.
#pragma once

#include "ir/ir.h"

namespace adjoin::ir {

// Where a value is used after its region has ended, passes it through a variable. The variable is
// declared as near as it can be, so that no outer loop has to carry it.
void repair_scopes(Function& fn);

}  // namespace adjoin::ir
