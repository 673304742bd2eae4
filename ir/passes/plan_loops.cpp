#include "ir/passes/plan_loops.h"

#include <cmath>

#include "ir/rewrite.h"

namespace adjoin::ir {
namespace {

// The code is generated twice, so the gain has to be clear and the loop of a modest size.
constexpr double required_share = 0.85;
constexpr int most_jammed = 120;  // operations
constexpr int most_in_lanes = 600;

class Planner {
 public:
  Planner(Function& fn, const Effects& effects, const std::map<std::int64_t, int>& slot_uses,
          const PlanningOptions& options, LoopPlans& plans)
      : options_(options),
        plans_(plans),
        forms_(fn),
        uses_(find_uses(fn, Doomed::ignored)),
        independence_(effects, fn, forms_),
        analysis_(effects, fn, independence_, uses_, slot_uses),
        costs_(effects.in(fn).nesting, forms_, uses_) {}

  // Gives the number of operations that can run.
  int visit(const Region& region) {
    if (region.ends_in_exit()) return 0;
    int total = 0;
    for (const Op* op : region.ops) {
      int size = 1;
      for (const Region& inner : op->regions) size += visit(inner);
      if (op->is(Opcode::for_) && size <= most_in_lanes) choose(*op, size);
      total += size;
    }
    return total;
  }

 private:
  void choose(const Op& loop, int size) {
    const bool is_innermost = is_innermost_for(loop);
    if (is_innermost && is_independent(loop)) plans_.independent.insert(&loop);
    const double plain = costs_.of_iteration(loop, Arrangement::plain, nullptr);
    costs_.settle(loop, plain);
    std::optional<Lockstep> lockstep = analysis_.of(loop);
    // LLVM does as well with any other innermost loop.
    if (!lockstep || (is_innermost && lockstep->extremes.empty() && options_.trusts_costs)) return;

    Arrangement best = Arrangement::plain;
    double least = options_.trusts_costs ? plain * required_share : HUGE_VAL;
    const auto consider = [&](Arrangement arrangement) {
      const double cost = costs_.of_iteration(loop, arrangement, &*lockstep);
      if (cost >= least) return;
      best = arrangement;
      least = cost;
    };
    if (options_.may_jam && size <= most_jammed) consider(Arrangement::jammed);
    if (options_.may_use_lanes) consider(Arrangement::lanes);
    if (best == Arrangement::plain) return;
    costs_.settle(loop, least);
    walk(loop.body(), [&](const Op& inner) { plans_.in_lockstep.erase(&inner); });
    plans_.in_lockstep[&loop] = {best, std::move(*lockstep)};
  }

  [[nodiscard]] bool is_independent(const Op& loop) const {
    std::vector<const Op*> accesses;
    bool is_plain = true;
    walk(loop.body(), [&](const Op& op) {
      is_plain &= (op.effect() <= Effect::writes || op.is(Opcode::if_)) && !op.has(Flag::shared) &&
                  std::ranges::all_of(op.results, [](const Value* v) { return v->type.is_scalar(); });
      if (!is_access(op)) return;
      is_plain &= moved_value(op)->type.is_scalar();
      accesses.push_back(&op);
    });
    return is_plain && independence_.are_apart(loop, accesses, Independence::Sums::conflict);
  }

  const PlanningOptions& options_;
  LoopPlans& plans_;
  const LinearForms forms_;
  const ValueMap<std::vector<Use>> uses_;
  const Independence independence_;
  const LockstepAnalysis analysis_;
  LoopCosts costs_;
};

}  // namespace

LoopPlans plan_loops(const Module& module, const Effects& effects, const PlanningOptions& options) {
  std::map<std::int64_t, int> slot_uses;
  for (const auto& fn : module.functions) {
    walk(fn->body, [&](const Op& op) {
      if (uses_tape(op)) ++slot_uses[op.number];
    });
  }
  LoopPlans plans;
  for (const auto& fn : module.functions) {
    Planner(*fn, effects, slot_uses, options, plans).visit(fn->body);
  }
  return plans;
}

}  // namespace adjoin::ir
