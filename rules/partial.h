// The partial derivatives of every operation from floats to a float. Both modes use these.
#pragma once

#include <cstddef>

#include "ir/builder.h"

namespace adjoin::rules {

struct Partial {
  ir::Value* factor = nullptr;
  ir::Value* gate = nullptr;  // if not null, nothing passes where it is false
};

// Whether a derivative can pass from that operand of a scalar operation to its result.
bool has_partial(const ir::Op& op, std::size_t operand);

// Emits that partial, after `op`.
Partial emit_partial(ir::Builder& builder, const ir::Op& op, std::size_t operand);

// Emits what passes through a partial of a tangent or an adjoint, as a value of type `to`.
ir::Value* apply_partial(ir::Builder& builder, const Partial& partial, ir::Value* derivative,
                         const ir::Type& to);

}  // namespace adjoin::rules
