#include "ir/passes/plan_loops.h"

#include <cmath>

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
  walk_live(loop.body(), [&](const Op& op) { found |= op.is(Opcode::check) || is_guard(op); });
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
        analysis_(effects, fn, independence_, uses_, slot_uses),
        costs_(effects.in(fn).nesting, forms_, uses_) {}

  void run() {
    visit(fn_.body);
    rebuild_all(fn_, fn_.body, [&](Op& op, Builder& b) {
      if (const auto plan = plans_.in_lockstep.find(&op); plan != plans_.in_lockstep.end()) {
        if (!can_fail(op)) op.flags.remove(Flag::down);
        plan->second.own_bytes = estimate_own_bytes(nesting_, op, packed_[&op], b);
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
    if (is_innermost && is_independent(loop)) plans_.independent.insert(&loop);
    const double plain = costs_.of_iteration(loop, Arrangement::plain, nullptr);
    costs_.settle(loop, plain);
    std::optional<Lockstep> lockstep = analysis_.of(loop);
    // LLVM does as well with any other innermost loop.
    if (!lockstep || (is_innermost && lockstep->extremes.empty() && options_.trusts_costs)) return;

    LoopPlans::Plan best;
    double least = options_.trusts_costs ? plain * required_share : HUGE_VAL;
    const auto consider = [&](Arrangement arrangement, int copies, double cost) {
      if (cost >= least) return;
      best = {.arrangement = arrangement, .copies = copies};
      least = cost;
    };
    if (options_.may_jam && keeps_inner_loops_independent(loop, *lockstep)) {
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
      const bool is_shared =
          lockstep.are_uniform(std::span(op.operands).first(1 + op.indices().size()));
      gains |= (is_shared || lockstep.is_adjacent(op)) &&
               std::ranges::any_of(op.indices(), moves) &&
               lockstep.spread(op.operands.front()) != Spread::own;
    });
    return gains;
  }

  // Jamming `a[i + j] += x` would make each j wait for the one before.
  [[nodiscard]] bool keeps_inner_loops_independent(const Op& loop, const Lockstep& lockstep) const {
    bool keeps = true;
    walk_live(loop.body(), [&](const Op& op) {
      const Op* inner = nesting_.loop(op);
      if (!op.is(Opcode::accumulate) || !plans_.independent.contains(inner) || inner == &loop ||
          lockstep.spread(op.operands.front()) == Spread::own) {
        return;
      }
      keeps &= std::ranges::none_of(op.indices(), [&](Value* index) {
        return !lockstep.is_uniform(index) && nesting_.defines(*inner, *index);
      });
    });
    return keeps;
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
        are_fit &= !uses_tape(each) && !each.is(Opcode::alloc);
        if (!is_access(each) || nesting_.loop(each) == &op) return;
        const auto address = std::span(each.operands).first(1 + each.indices().size());
        shares |= outer.are_uniform(address) && !inner.are_uniform(address);
      });
      are_fit &= shares && copies == jammed_copies && inner.apart.empty() && op.results.empty();
      ++tiles;
    });
    return are_fit && tiles > 0;
  }

  [[nodiscard]] bool is_independent(const Op& loop) const {
    std::vector<const Op*> accesses;
    bool is_plain = true;
    walk(loop.body(), [&](const Op& op) {
      is_plain &=
          (op.effect() <= Effect::writes || op.is(Opcode::if_)) && !op.has(Flag::shared) &&
          std::ranges::all_of(op.results, [](const Value* v) { return v->type.is_scalar(); });
      if (!is_access(op)) return;
      is_plain &= moved_value(op)->type.is_scalar();
      accesses.push_back(&op);
    });
    return is_plain && independence_.are_apart(loop, accesses, Independence::Sums::conflict);
  }

  Function& fn_;
  const Effects& effects_;
  const Nesting& nesting_;
  const PlanningOptions& options_;
  LoopPlans& plans_;
  const LinearForms forms_;
  const ValueMap<std::vector<Use>> uses_;
  const Independence independence_;
  const LockstepAnalysis analysis_;
  LoopCosts costs_;
  std::unordered_map<const Op*, std::vector<Row>> packed_;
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
    Planner(*fn, effects, slot_uses, options, plans).run();
  }
  return plans;
}

}  // namespace adjoin::ir
