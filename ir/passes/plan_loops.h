// Chooses how the code generator arranges each `for`. It comes last.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "ir/analysis/loop_cost.h"

namespace adjoin::ir {

struct LoopPlans {
  struct Plan {
    Arrangement arrangement = Arrangement::plain;
    Lockstep lockstep;
    int copies = jammed_copies;  // if it is jammed
    // Of one iteration's own memory, as a float. With too much, the loop runs plain.
    Value* own_bytes = nullptr;
  };
  // If one is inside another, both are jammed and they form a *tile*.
  std::unordered_map<const Op*, Plan> in_lockstep;
  // Innermost loops whose iterations never meet in memory, so that LLVM need not test for it.
  std::unordered_set<const Op*> independent;
};

struct PlanningOptions {
  bool may_jam = true;
  bool may_tile = true;
  bool may_use_lanes = true;
  bool may_pack = true;
  bool trusts_costs = true;  // otherwise each outermost loop that can be in lockstep is
};

LoopPlans plan_loops(const Module& module, const Effects& effects, const PlanningOptions& options);

}  // namespace adjoin::ir
