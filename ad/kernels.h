// Differentiates `kernel` operations, by giving their rules the shadows and primals that they need.
#pragma once

#include <functional>

#include "ad/activity.h"
#include "ad/forward.h"
#include "ad/fusion.h"
#include "ad/primal.h"
#include "ad/twins.h"

namespace adjoin::ad {

// Whether a kernel writes memory that has a derivative.
bool is_active_kernel(const ir::Op& op, const ActivityAnalysis& activity);

// Emits the tangents of a kernel, after it.
void forward_kernel(const ir::Op& op, const ActivityAnalysis& activity, const Derivatives& shadows,
                    ir::Builder& b);

// The reverse sweep reads a kernel's operands where they lie, unless they may be overwritten first.
// Then it reads a copy, made once for the outermost loop that leaves the operand alone.
class ReverseKernels {
 public:
  // Emits the copies.
  ReverseKernels(const Primal& primal, const FusionPlan& fusion);

  void reverse(const ir::Op& op, const Derivatives& shadows, Twins& twins, ir::Builder& b) const;

 private:
  const Primal& primal_;
  ir::OpMap<ir::Values> primals_;  // for each operand, or null
};

}  // namespace adjoin::ad
