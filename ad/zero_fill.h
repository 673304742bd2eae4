// Clears the floats of one array or object, but not of what it refers to.
#pragma once

#include "ir/builder.h"

namespace adjoin::ad {

void fill_with_zeros(const ir::Module& module, ir::Value* reference, ir::Builder& b);

}  // namespace adjoin::ad
