// Which loads the reverse sweep can do again, so that their values need no tape.
//
// A load is *stable* if its memory is still the same when the reverse sweep reaches it. If it is
// not, but a loop around it leaves the memory alone and reads each element many times, then the
// part that the loop reads is copied to the tape once, after the loop: a *snapshot*.
#pragma once

#include <deque>
#include <vector>

#include "ad/fusion.h"
#include "ad/primal.h"

namespace adjoin::ad {

struct Snapshot {
  const ir::Op* scope = nullptr;  // the loop
  const ir::Op* load = nullptr;   // any of those that it serves
  ir::Values first;               // of each axis; these are computed before the loop
  ir::Values sizes;
};

// Whether these places are as `op` left them when the reverse sweep reaches it.
bool stays_the_same(const Primal& primal, const FusionPlan& fusion, const ir::Op& op,
                    const std::vector<ir::PlaceId>& places);

class Reloads {
 public:
  // Emits the computation of each snapshot's extent.
  Reloads(const Primal& primal, const FusionPlan& fusion);

  [[nodiscard]] bool is_stable(const ir::Op& load) const { return is_stable_[&load]; }
  [[nodiscard]] const Snapshot* snapshot(const ir::Op& load) const { return snapshot_[&load]; }

 private:
  ir::OpMap<bool> is_stable_;
  ir::OpMap<const Snapshot*> snapshot_;
  std::deque<Snapshot> snapshots_;
};

}  // namespace adjoin::ad
