// Whether strided views share memory. Two columns of one matrix do not.
//
// The question is a bounded knapsack problem, which a search settles in a few steps for views made
// by slicing. Should contrived strides exhaust the search, the answer is the safe one: they do.
#pragma once

#include "gc/view.h"

namespace adjoin::gc {

bool overlap(const View& a, const View& b);

// Whether two of its elements share a byte, as they do along an axis of stride 0.
bool overlaps_itself(const View& view);

// Whether elements of `a` and `b` coincide exactly where those of their shadows do.
bool alias_alike(const View& a, const View& a_shadow, const View& b, const View& b_shadow);

}  // namespace adjoin::gc
