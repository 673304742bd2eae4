// Decides which of the recalled values go on the tape; the others are computed again.
//
// A value that cannot be computed again is stored. Any other is recomputed if that takes at most
// one more stored value in its own loop, and no larger one. Values from outer loops count as free.
// This greedy rule stands in for a minimum cut, and examines a bounded number of operations for
// each value.
#pragma once

#include <cstdint>
#include <vector>

#include "ad/primal.h"
#include "ad/reload.h"
#include "ad/twins.h"

namespace adjoin::ad {

struct TapePlan {
  ir::Values taped;
  ir::Values recomputed;  // each after those that it needs
  std::vector<const Snapshot*> snapshots;
};

// `fresh_shadows` are allocations that only the reverse sweep uses, and so makes itself.
TapePlan plan_tape(const Primal& primal, const Reloads& reloads, const Twins& twins,
                   const ir::ValueMap<bool>& fresh_shadows);

}  // namespace adjoin::ad
