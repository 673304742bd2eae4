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
    if (is_innermost && is_independent(loop)) plans_.independent.insert(&loop);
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
      gains |= (lockstep.has_one_address(op) || lockstep.is_adjacent(op)) &&
               std::ranges::any_of(op.indices(), moves) &&
               lockstep.spread(op.operands.front()) != Spread::own;
    });
    return gains;
  }

  // Jamming `a[i + j] += x` would make each j wait for the one before. So would `a[i, j] += x` with
  // `a[i + 1, j + 1] += y`, and LLVM has been told that they do not.
  [[nodiscard]] bool keeps_inner_loops_independent(const Op& loop, const Lockstep& lockstep) const {
    bool keeps = true;
    std::vector<const Op*> sums;
    walk_live(loop.body(), [&](const Op& op) {
      const Op* inner = nesting_.loop(op);
      if (!op.is(Opcode::accumulate) || !plans_.independent.contains(inner) || inner == &loop ||
          lockstep.spread(op.operands.front()) == Spread::own) {
        return;
      }
      keeps &= std::ranges::none_of(op.indices(), [&](Value* index) {
        return !lockstep.is_uniform(index) && nesting_.defines(*inner, *index);
      });
      for (const Op* earlier : sums) {
        keeps &= nesting_.loop(*earlier) != inner || can_jam_sums(loop, *earlier, op, lockstep);
      }
      sums.push_back(&op);
    });
    return keeps;
  }

  // Whether all the copies of two sums are as independent as one copy of each.
  [[nodiscard]] bool can_jam_sums(const Op& loop, const Op& a, const Op& b,
                                  const Lockstep& lockstep) const {
    const Op& inner = *nesting_.loop(a);
    if (!effects_.in(fn_).may_share(a, b, inner)) return true;
    if (lockstep.are_uniform(a.indices()) && lockstep.are_uniform(b.indices())) return true;
    // The inner loop is independent, so they name one array.
    for (std::size_t axis = 0; axis < a.indices().size(); ++axis) {
      // An index that any loop in a tile could move would not keep them apart.
      if (differ_on(a, b, axis) && is_fixed_in(nesting_, loop, forms_.form(a.indices()[axis]))) {
        return true;
      }
    }
    const auto unit = static_cast<std::size_t>(a.operands.front()->type.unit_axis());
    return is_contiguous(inner, a) && is_contiguous(inner, b) &&
           forms_.form(a.indices()[unit]) == forms_.form(b.indices()[unit]);
  }

  [[nodiscard]] bool differ_on(const Op& a, const Op& b, std::size_t axis) const {
    const Linear gap = forms_.form(a.indices()[axis]) - forms_.form(b.indices()[axis]);
    return gap.is_constant() && gap.constant != 0;
  }

  // Whether each iteration touches the number next to the last one's.
  [[nodiscard]] bool is_contiguous(const Op& loop, const Op& access) const {
    const Type& array = access.operands.front()->type;
    if (array.unit_axis() == no_axis || !array.element().is_scalar()) return false;
    for (std::size_t axis = 0; axis < access.indices().size(); ++axis) {
      const Linear index = forms_.form(access.indices()[axis]);
      const Wide step = index.coefficient(loop.index());
      const Linear rest = index.with(loop.index(), Linear());
      const bool is_unit = std::cmp_equal(axis, array.unit_axis());
      if (step * step != (is_unit ? 1 : 0) || !is_fixed_in(nesting_, loop, rest)) return false;
    }
    return true;
  }

  // In an independent loop LLVM looks for no dependence, not even within one iteration, when it
  // brings strided accesses together. So none of those may follow a write of its element.
  [[nodiscard]] bool may_swap_wrongly(const Op& loop, const Op& first, const Op& later) const {
    if (!stores(first) || !effects_.in(fn_).may_share(first, later, loop)) return false;
    for (std::size_t axis = 0; axis < first.indices().size(); ++axis) {
      if (differ_on(first, later, axis)) return false;
    }
    return !is_contiguous(loop, first) || !is_contiguous(loop, later);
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
    if (!is_plain || !independence_.are_apart(loop, accesses, Independence::Sums::conflict)) {
      return false;
    }
    for (std::size_t k = 0; k < accesses.size(); ++k) {
      const auto swaps = [&](const Op* first) {
        return may_swap_wrongly(loop, *first, *accesses[k]);
      };
      if (std::ranges::any_of(std::span(accesses).first(k), swaps)) return false;
    }
    return true;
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
