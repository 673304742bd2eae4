// Finds the code in critical sections. What it reads, another of the host's threads may write, even
// if nothing in the module does.
#pragma once

#include <functional>

#include "ir/ir.h"

namespace adjoin::ir {

// Visits, at least once, each operation that follows an acquire and precedes its release.
void for_each_guarded(const Module& module, const std::function<void(const Op&)>& visit);

}  // namespace adjoin::ir
