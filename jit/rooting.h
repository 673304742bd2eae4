// Finds the references that are live across a point at which the collector may run.
//
// Only those get a slot in their function's root frame, so a loop that neither allocates nor calls
// out pays nothing. The walk counts collection points along each path: a value needs a slot if the
// count has risen between its definition and a use. It is linear in the size of the module.
#pragma once

#include <unordered_set>

#include "ir/ir.h"

namespace adjoin::jit {

using RootedValues = std::unordered_set<const ir::Value*>;

RootedValues find_rooted_values(const ir::Module& module, bool safepoints_collect);

}  // namespace adjoin::jit
