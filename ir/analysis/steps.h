// The accesses of a `for` that move on with its index, and so never come back to an element.
#pragma once

#include <vector>

#include "ir/ir.h"

namespace adjoin::ir {

// Only those that every iteration makes, in order.
std::vector<const Op*> stepping_accesses(const Op& loop);

inline constexpr std::int64_t strip_length = std::int64_t{1} << 16;

// Whether a `for` is no longer than a strip, or than some array.
bool is_short(const Op& loop);

}  // namespace adjoin::ir
