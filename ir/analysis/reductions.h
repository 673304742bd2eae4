// What a parallel loop does with each value that it carries.
#pragma once

#include <optional>

#include "ir/analysis/uses.h"

namespace adjoin::ir {

struct Reduction {
  // How the results of two chunks are joined. With none, the later one is kept.
  std::optional<Opcode> code;
  bool is_reversed = false;  // the running value is the second operand
  bool is_checked = false;   // for overflow
  // If only some iterations replace it: the values that it passes through in the others.
  Values unchanged;
  // If it is no reduction, an operation that shows why.
  const Op* obstacle = nullptr;
};

Reduction find_reduction(const ValueMap<std::vector<Use>>& uses, const Op& loop, std::size_t k);

}  // namespace adjoin::ir
