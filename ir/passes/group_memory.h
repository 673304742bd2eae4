// The memory that a group of iterations in lockstep has to itself.
#pragma once

#include "ir/analysis/lockstep.h"
#include "ir/analysis/rows.h"

namespace adjoin::ir {

// Copies the row at the start of each iteration, and makes its loads read the copy.
void pack_row(Function& fn, Op& loop, const Row& row, Lockstep& lockstep);

// Emits, for before the loop, a guess at the bytes of one iteration's own arrays and records, as a
// float. Null if it has no arrays.
Value* estimate_own_bytes(const Nesting& nesting, const Op& loop, const std::vector<Row>& rows,
                          Builder& b);

}  // namespace adjoin::ir
