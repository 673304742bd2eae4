// The values of scalar operations, for constant folding and the interpreter.
#pragma once

#include <cstdint>
#include <span>

#include "ir/ir.h"

namespace adjoin::ir {

// Held as in a constant Value.
struct Scalar {
  std::int64_t integer = 0;
  double real = 0;
};

// Whether `op` is arithmetic, from scalars to a scalar.
bool is_scalar_operation(const Op& op);

// The result of such an operation. `.checked` is ignored: integers wrap.
Scalar evaluate(const Op& op, std::span<const Scalar> operands);

}  // namespace adjoin::ir
