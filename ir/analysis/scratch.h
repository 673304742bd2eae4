// Arrays that a loop fills before each use, so that nothing passes through them between iterations.
#pragma once

#include "ir/analysis/effects.h"
#include "ir/analysis/linear.h"

namespace adjoin::ir {

enum class Filling : std::uint8_t {
  as_read,
  to_a_size,  // as read, and from the start up to the size of some array
  entire,
};

// Whether each read of the place in `scope` follows, within one run of its region, stores to all
// that it can touch, or to the entire array. The place must be confined.
bool is_filled_before_use(const FunctionEffects& effects, const LinearForms& forms, PlaceId place,
                          const Op& scope, Filling filling);

}  // namespace adjoin::ir
