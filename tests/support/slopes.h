// The derivatives of the math functions, in closed forms written apart from those in rules/.
#pragma once

#include <cstddef>
#include <span>

#include "ir/primitive.h"

namespace adjoin::testing {

// An interpreter::Environment's `slope`. Throws for a primitive that it does not know.
double slope(const ir::Primitive& primitive, std::span<const double> x, std::size_t which);

}  // namespace adjoin::testing
