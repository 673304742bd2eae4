// Makes the order between tasks something that both modes can follow. It runs before them.
//
// An atomic that moves a derivative goes between `hold` and `unhold`, so that the cell and its
// shadow change as one. Adds whose results have no derivative commute, and are left alone. A max or
// a min becomes a loop on compare-and-swap, so that only one that wins has anything to order.
//
// For reverse mode, a `cut` goes before whatever releases and after whatever acquires, in the tasks
// that can pass derivatives to one another. Reverse mode passes the cuts in the opposite order.
// Where a custom rule will add to a shared adjoint, `alone` keeps the reverse sweep to one thread.
#pragma once

#include "ad/activity.h"
#include "ir/analysis/effects.h"

namespace adjoin::ad {

// Whether there can be anything to do.
bool needs_order(const ir::Module& module, const ir::Boundary& boundary);

// Leaves the analyses out of date.
void order_tasks(ir::Module& module, const ir::Effects& effects, const ActivityAnalysis& activity,
                 bool for_reverse);

}  // namespace adjoin::ad
