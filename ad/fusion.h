// Finds the loops that can run forward and backward in one body, with no tape across iterations.
//
// That takes two things. The adjoints of the loop's results must be known before it starts: they
// are running sums, which reach the function's result through factors that do not depend on them.
// And no derivative may pass through memory from one iteration to another, or to later code. A
// branch can be fused on the same terms, so that the loops inside it can. So can a `parallel`,
// whose function then runs both its sweeps.
//
// A *sweep region* is the function's body, or a region of a fused operation. Its reverse code runs
// at its own end, so it sees the primal values directly.
#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "ad/partials.h"
#include "ad/primal.h"

namespace adjoin::ad {

// How the adjoint of a result follows from that of a yield of the region around it.
struct AdjointRoute {
  struct Step {
    rules::Partial partial;
    ir::Type to;
  };
  std::vector<Step> steps;  // from the result towards the yield
  std::size_t yield = 0;
};

class FusionPlan {
 public:
  FusionPlan() = default;
  FusionPlan(const Primal& primal, const Partials& partials);

  [[nodiscard]] bool is_fused(const ir::Op& op) const { return routes_.contains(&op); }

  // Emits, to go before the fused `op`, the adjoint of each of its results (null for zero), given
  // those of the yields of its region.
  ir::Values emit_early_adjoints(const Primal& primal, const ir::Op& op, const ir::Values& seeds,
                                 ir::Builder& b) const;

 private:
  void plan(const Primal& primal, const Partials& partials, const ir::Region& region, int end);

  std::unordered_map<const ir::Op*, std::vector<std::optional<AdjointRoute>>> routes_;
};

}  // namespace adjoin::ad
