// The partial derivatives that a reverse sweep needs, computed in the forward one.
//
// There they are plain values, so the tape's planner can choose among storing one, storing what it
// is computed from, and storing nothing. Those that it does not store are dead code in the forward
// sweep.
#pragma once

#include <array>

#include "ad/activity.h"
#include "rules/partial.h"

namespace adjoin::ad {

class Partials {
 public:
  // Emits them, each after its operation.
  Partials(ir::Function& fn, const ActivityAnalysis& activity);

  // Null unless a derivative passes from that operand to the result.
  [[nodiscard]] const rules::Partial* find(const ir::Op& op, std::size_t operand) const {
    const auto& all = partials_[&op];
    return operand < all.size() && all[operand].factor != nullptr ? &all[operand] : nullptr;
  }

 private:
  ir::OpMap<std::array<rules::Partial, 3>> partials_;
};

}  // namespace adjoin::ad
