// The derivatives of atomics, as relaxed atomics on the shadow of their cell. By now an atomic that
// has one is a load, a store, an exchange, a compare-and-swap or an add (see order.h).
#pragma once

#include "ir/builder.h"

namespace adjoin::ad {

struct ShadowCell {
  const ir::Op& atomic;
  ir::Values address;            // the shadow, and any indices
  ir::Value* swapped = nullptr;  // of a compare-and-swap
};

// Does to the shadow what the atomic did to the primal, with the derivative of its operand. Gives
// the derivative of the old value.
ir::Value* emit_forward(const ShadowCell& cell, ir::Value* derivative, ir::Builder& b);

// Takes the adjoint of the old value, or null, and gives that of the operand.
ir::Value* emit_reverse(const ShadowCell& cell, ir::Value* adjoint, ir::Builder& b);

// Adds to an adjoint that other tasks may be adding to.
void add_atomically(const ShadowCell& cell, ir::Value* term, ir::Builder& b);

}  // namespace adjoin::ad
