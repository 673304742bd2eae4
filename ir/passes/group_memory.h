// The memory that a group of iterations in lockstep has to itself.
#pragma once

#include "ir/analysis/lockstep.h"
#include "ir/analysis/rows.h"

namespace adjoin::ir {

// Copies the row at the start of each iteration, and makes its loads read the copy.
void pack_row(Function& fn, Op& loop, const Row& row, Lockstep& lockstep);

// Whether a limit to one iteration's own arrays and records is known before the loop.
bool can_bound_own_bytes(Function& fn, const Nesting& nesting, const Op& loop,
                         const Lockstep& lockstep);

// Emits that limit in bytes, as a float, for before the loop. Null if it has no such memory.
Value* bound_own_bytes(const Nesting& nesting, const Op& loop, const Lockstep& lockstep,
                       const std::vector<Row>& rows, Builder& b);

}  // namespace adjoin::ir
