#include "ir/passes/plan_loops.h"

#include <cmath>

#include "ir/analysis/vector_safety.h"
#include "ir/passes/group_memory.h"
#include "ir/rewrite.h"

namespace adjoin::ir {
namespace {

// The code is generated twice, so the gain has to be clear and the loop of a modest size.
constexpr double required_share = 0.85;
constexpr int most_jammed = 120;  // operations
constexpr int most_tiled = 200;
constexpr int most_in_lanes = 600;
constexpr double tiled_share = 0.7;  // of the time that its jammed loops take without the tile

bool can_fail(const Op& loop) {
  bool found = false;
  walk_live(loop.body(), [&](const Op& op) { found |= can_stop(op); });
  return found;
}

class Planner {
 public:
  Planner(Function& fn, const Effects& effects, const std::map<std::int64_t, int>& slot_uses,
          const PlanningOptions& options, LoopPlans& plans)
      : fn_(fn),
        effects_(effects),
        nesting_(effects.in(fn).nesting),
        options_(options),
        plans_(plans),
        forms_(fn),
        uses_(find_uses(fn, Doomed::ignored)),
        independence_(effects, fn, forms_),
        safety_(effects, fn, forms_, independence_),
        analysis_(effects, fn, independence_, uses_, slot_uses),
        costs_(effects.in(fn).nesting, forms_, uses_) {}

  void run() {
    visit(fn_.body);
    rebuild_all(fn_, fn_.body, [&](Op& op, Builder& b) {
      if (const auto plan = plans_.in_lockstep.find(&op); plan != plans_.in_lockstep.end()) {
        if (!can_fail(op)) op.flags.remove(Flag::down);
        plan->second.own_bytes =
            bound_own_bytes(nesting_, op, plan->second.lockstep, packed_[&op], b);
        for (const Row& row : packed_[&op]) pack_row(fn_, op, row, plan->second.lockstep);
      }
      b.append(&op);
    });
  }

 private:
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

  void choose(const Op& loop, int size) {
    const bool is_innermost = is_innermost_for(loop);
    if (is_innermost && safety_.is_independent(loop)) plans_.independent.insert(&loop);
    const double plain = costs_.of_iteration(loop, Arrangement::plain, nullptr);
    costs_.settle(loop, plain);
    std::optional<Lockstep> lockstep = analysis_.of(loop);
    // LLVM does as well with any other innermost loop.
    if (!lockstep || (is_innermost && lockstep->extremes.empty() && options_.trusts_costs)) return;
    if (!can_bound_own_bytes(fn_, nesting_, loop, *lockstep)) return;

    LoopPlans::Plan best;
    double least = options_.trusts_costs ? plain * required_share : HUGE_VAL;
    const auto consider = [&](Arrangement arrangement, int copies, double cost) {
      if (cost >= least) return;
      best = {.arrangement = arrangement, .copies = copies};
      least = cost;
    };
    if (options_.may_jam && safety_.survives_jamming(loop, *lockstep, plans_.independent)) {
      if (options_.may_tile && size <= most_tiled && can_tile(loop, *lockstep)) {
        consider(Arrangement::jammed, outer_copies,
                 options_.trusts_costs ? plain * tiled_share : 0);
      }
      if (size <= most_jammed && (!options_.trusts_costs || gains_by_jamming(loop, *lockstep))) {
        consider(Arrangement::jammed, jammed_copies,
                 costs_.of_iteration(loop, Arrangement::jammed, &*lockstep));
      }
    }
    std::vector<Row> rows;
    if (options_.may_use_lanes) {
      if (options_.may_pack) rows = find_rows(effects_, fn_, loop);
      consider(Arrangement::lanes, 0,
               costs_.of_iteration(loop, Arrangement::lanes, &*lockstep, rows));
    }
    if (best.arrangement == Arrangement::plain) return;
    costs_.settle(loop, least);
    if (best.copies != outer_copies) {
      walk(loop.body(), [&](const Op& inner) { plans_.in_lockstep.erase(&inner); });
    }
    if (best.arrangement == Arrangement::lanes) packed_[&loop] = std::move(rows);
    best.lockstep = std::move(*lockstep);
    plans_.in_lockstep[&loop] = std::move(best);
  }

  // Whether the copies of an inner loop would share memory, or hide each other's waits for a sum.
  [[nodiscard]] bool gains_by_jamming(const Op& loop, const Lockstep& lockstep) const {
    bool gains = is_innermost_for(loop);
    walk_live(loop.body(), [&](const Op& op) {
      gains |= is_loop(op.code) && !op.results.empty() && !lockstep.apart.contains(&op);
      const Op* inner = nesting_.loop(op);
      if (!is_access(op) || inner == &loop) return;
      const auto moves = [&](const Value* index) { return nesting_.defines(*inner, *index); };
      gains |= (lockstep.has_one_address(op) || lockstep.is_adjacent(op)) &&
               std::ranges::any_of(op.indices(), moves) &&
               lockstep.spread(op.operands.front()) != Spread::own;
    });
    return gains;
  }

  // Whether the jammed loops inside are simple, and all of them have memory to share.
  [[nodiscard]] bool can_tile(const Op& loop, const Lockstep& outer) const {
    int tiles = 0;
    bool are_fit = outer.apart.empty();
    walk_live(loop.body(), [&](const Op& op) {
      const auto found = plans_.in_lockstep.find(&op);
      if (found == plans_.in_lockstep.end()) return;
      const auto& [arrangement, inner, copies, bytes] = found->second;
      bool shares = !options_.trusts_costs;
      walk_live(op.body(), [&, &inner = inner](const Op& each) {
        are_fit &= !uses_slot(each.code) && !each.is(Opcode::alloc);
        if (!is_access(each) || nesting_.loop(each) == &op) return;
        shares |= outer.has_one_address(each) && !inner.has_one_address(each);
      });
      are_fit &= shares && copies == jammed_copies && inner.apart.empty() && op.results.empty();
      ++tiles;
    });
    return are_fit && tiles > 0;
  }

  Function& fn_;
  const Effects& effects_;
  const Nesting& nesting_;
  const PlanningOptions& options_;
  LoopPlans& plans_;
  const LinearForms forms_;
  const ValueMap<std::vector<Use>> uses_;
  const Independence independence_;
  const VectorSafety safety_;
  const LockstepAnalysis analysis_;
  LoopCosts costs_;
  std::unordered_map<const Op*, std::vector<Row>> packed_;
};

}  // namespace

LoopPlans plan_loops(const Module& module, const Effects& effects, const PlanningOptions& options) {
  std::map<std::int64_t, int> slot_uses;
  for (const auto& fn : module.functions) {
    walk(fn->body, [&](const Op& op) {
      if (uses_slot(op.code)) ++slot_uses[op.number];
    });
  }
  LoopPlans plans;
  for (const auto& fn : module.functions) {
    Planner(*fn, effects, slot_uses, options, plans).run();
  }
  return plans;
}

}  // namespace adjoin::ir
