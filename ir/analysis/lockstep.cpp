#include "ir/analysis/lockstep.h"

#include <algorithm>
#include <set>

#include "ir/analysis/steps.h"
#include "ir/evaluate.h"

namespace adjoin::ir {
namespace {

bool makes_array(const Op& op) {
  return op.is(Opcode::alloc) || op.is(Opcode::reserve) || op.is(Opcode::take);
}

// Whether all that it does is plain to see.
bool is_transparent(const Op& op) {
  if (op.is(Opcode::set) || (op.is(Opcode::accumulate) && op.has(Flag::shared))) return false;
  if (op.is(Opcode::alloc)) return op.has(Flag::scoped) && op.result()->type.element().is_scalar();
  if (op.effect() == Effect::writes) return op.operands.back()->type.is_scalar();
  if (op.effect() == Effect::nested) {
    return is_guard(op) || std::ranges::none_of(op.regions, &Region::ends_in_exit);
  }
  return op.effect() <= Effect::reads || uses_slot(op.code) || op.is(Opcode::check) ||
         op.is(Opcode::safepoint);
}

// The operation of the loop's own body that is `op`, or holds it.
const Op& outermost_in(const Nesting& nesting, const Op& loop, const Op& op) {
  const Op* outer = &op;
  while (nesting.parent(*outer) != &loop) outer = nesting.parent(*outer);
  return *outer;
}

// Whether an iteration might run for ever in `apart`, while an earlier one has yet to fail.
bool can_delay_failure(const Nesting& nesting, const Op& loop, const Op& apart) {
  const auto is_endless = [&](const Op& op) {
    if (!op.is(Opcode::for_)) return op.is(Opcode::while_);
    return !is_short(op) && (nesting.defines(loop, *op.low()) || nesting.defines(loop, *op.high()));
  };
  bool may_not_end = is_endless(apart);
  for (const Region& region : apart.regions) {
    walk_live(region, [&](const Op& op) { may_not_end |= is_endless(op); });
  }
  const Op& outer = outermost_in(nesting, loop, apart);
  const int passed = &outer == &apart ? nesting.span(apart).last : nesting.position(outer);
  bool tests_later = false;
  walk_live(loop.body(),
            [&](const Op& op) { tests_later |= can_stop(op) && nesting.position(op) > passed; });
  return may_not_end && tests_later;
}

// Finds each value's spread. They only ever grow, so it goes round until none does.
class Spreader {
 public:
  explicit Spreader(Lockstep& lockstep) : lockstep_(lockstep) {}

  bool run(const Op& loop) {
    lockstep_.spreads[loop.index()] = Spread::consecutive;
    for (std::size_t k = 0; k < loop.results.size(); ++k) grow(loop.carried(k), Spread::varying);
    while (is_possible_ && std::exchange(has_grown_, false)) visit(loop.body());
    return is_possible_;
  }

 private:
  [[nodiscard]] Spread spread(const Value* value) const { return lockstep_.spread(value); }

  [[nodiscard]] bool are_uniform(std::span<Value* const> values) const {
    return lockstep_.are_uniform(values);
  }

  void grow(const Value* value, Spread to) {
    if (to <= spread(value)) return;
    is_possible_ &= to == Spread::own || value->type.is_scalar();
    lockstep_.spreads[value] = to;
    has_grown_ = true;
  }

  void hand_on(const Value* from, const Value* to) {
    if (!lockstep_.is_uniform(from)) grow(to, Spread::varying);
  }

  void visit(const Region& region) {
    for (const Op* op : region.ops) {
      if (is_guard(*op)) continue;
      if (op->regions.empty()) {
        visit_plain(*op);
      } else if (follows_one_course(*op)) {
        visit_nested(*op);
      } else {
        visit_apart(*op);
      }
    }
  }

  [[nodiscard]] bool follows_one_course(const Op& op) const {
    if (op.is(Opcode::for_)) return are_uniform(std::span(op.operands).first(2));
    if (op.is(Opcode::while_)) return lockstep_.is_uniform(op.body().yields.front());
    return op.has(Flag::linear) || lockstep_.is_uniform(op.operands.front());
  }

  void visit_nested(const Op& op) {
    for (const Region& inner : op.regions) visit(inner);
    for (std::size_t k = 0; k < op.results.size(); ++k) {
      if (!is_loop(op.code)) {
        for (const Region& inner : op.regions) hand_on(inner.yields[k], op.results[k]);
        continue;
      }
      hand_on(op.initial(k), op.carried(k));
      hand_on(op.next(k), op.carried(k));
      hand_on(op.carried(k), op.results[k]);
    }
  }

  void visit_apart(const Op& op) {
    lockstep_.apart.insert(&op);
    for (const Value* result : op.results) grow(result, Spread::varying);
    const auto refuse_own = [&](const Values& values) {
      for (const Value* value : values) is_possible_ &= spread(value) != Spread::own;
    };
    refuse_own(op.operands);
    for (const Region& region : op.regions) {
      walk_live(region, [&](const Op& inner) {
        // An array that is made here is a plain one, whatever an earlier round took it for.
        if (makes_array(inner)) lockstep_.spreads.erase(inner.result());
        if (!is_access(inner) && !inner.is(Opcode::dim)) refuse_own(inner.operands);
      });
      walk_live(region, [&](const Op& inner) {
        for (const Region& deeper : inner.regions) refuse_own(deeper.yields);
      });
      refuse_own(region.yields);
    }
  }

  void visit_plain(const Op& op) {
    if (makes_array(op)) {
      is_possible_ &= are_uniform(op.operands) && op.result()->type.element().is_scalar();
      return grow(op.result(), Spread::own);
    }
    if (op.is(Opcode::push)) {
      pushes_[op.number] = &op;
      for (const Value* value : std::span(op.operands).subspan(1)) {
        is_possible_ &= value->type.is_scalar() || are_uniform(op.operands);
      }
    } else if (op.is(Opcode::pop)) {
      const auto push = pushes_.find(op.number);
      is_possible_ &= push != pushes_.end();
      for (std::size_t k = 0; is_possible_ && k < op.results.size(); ++k) {
        hand_on(push->second->operands[k + 1], op.results[k]);
      }
    } else if (!op.is(Opcode::dim) && !are_uniform(op.operands)) {
      is_possible_ &= is_access(op) || is_scalar_operation(op) || op.results.empty();
      for (const Value* result : op.results) grow(result, spread_of_result(op));
    }
  }

  [[nodiscard]] Spread spread_of_result(const Op& op) const {
    if (op.code > Opcode::sub) return Spread::varying;
    const Spread a = spread(op.operands[0]);
    const Spread b = spread(op.operands[1]);
    const bool steps = (a == Spread::consecutive && b == Spread::uniform) ||
                       (op.is(Opcode::add) && a == Spread::uniform && b == Spread::consecutive);
    return steps ? Spread::consecutive : Spread::varying;
  }

  Lockstep& lockstep_;
  std::map<std::int64_t, const Op*> pushes_;
  bool has_grown_ = true;
  bool is_possible_ = true;
};

}  // namespace

bool Lockstep::are_uniform(std::span<Value* const> values) const {
  return std::ranges::all_of(values, [&](const Value* value) { return is_uniform(value); });
}

bool Lockstep::has_one_address(const Op& access) const {
  return is_uniform(access.operands.front()) && are_uniform(access.indices());
}

bool Lockstep::is_adjacent(const Op& access) const {
  const Value* array = access.operands.front();
  if (spread(array) == Spread::own) return are_uniform(access.indices());
  for (int axis = 0; const Value* index : access.indices()) {
    const bool is_unit = axis++ == array->type.unit_axis();
    if (spread(index) != (is_unit ? Spread::consecutive : Spread::uniform)) return false;
  }
  return array->type.unit_axis() != no_axis;
}

LockstepAnalysis::LockstepAnalysis(const Effects& effects, const Function& fn,
                                   const Independence& independence,
                                   const ValueMap<std::vector<Use>>& uses,
                                   const std::map<std::int64_t, int>& slot_uses)
    : origins_(effects.origins),
      nesting_(effects.in(fn).nesting),
      independence_(independence),
      slot_uses_(slot_uses),
      uses_(uses) {}

std::optional<Lockstep> LockstepAnalysis::of(const Op& loop) const {
  bool is_plain = !loop.has(Flag::cold) && !loop.body().ends_in_exit();
  std::vector<const Op*> accesses;
  walk_live(loop.body(), [&](const Op& op) {
    is_plain &= is_transparent(op);
    if (!is_access(op)) return;
    const Op* source = op.operands.front()->op;
    const bool is_own = source != nullptr && makes_array(*source);
    if (!is_own || !nesting_.contains(loop, *source)) accesses.push_back(&op);
  });
  Lockstep lockstep;
  if (!is_plain || !find_reductions(loop, lockstep) || !keeps_tape_to_itself(loop) ||
      !independence_.are_apart(loop, accesses, Independence::Sums::commute) ||
      !can_start_again(loop, accesses) || !Spreader(lockstep).run(loop)) {
    return std::nullopt;
  }
  const auto is_unfit = [&](const Op* op) {
    return !keeps_tape_to_itself(*op) || can_delay_failure(nesting_, loop, *op);
  };
  if (std::ranges::any_of(lockstep.apart, is_unfit)) return std::nullopt;
  return lockstep;
}

bool LockstepAnalysis::find_reductions(const Op& loop, Lockstep& lockstep) const {
  std::size_t found = 0;
  for (std::size_t k = 0; k < loop.results.size(); ++k) {
    const Value* carried = loop.carried(k);
    const Op* step = loop.next(k)->kind == ValueKind::result ? loop.next(k)->op : nullptr;
    if (carried_sum(uses_, loop, k)) {
      lockstep.folds[k] = Opcode::add;
    } else if (std::optional<Extreme> extreme = find_extreme(uses_, loop, k)) {
      if (loop.has(Flag::down)) return false;
      found += 1 + extreme->companions.size();
      lockstep.extremes.push_back(std::move(*extreme));
    } else if (step != nullptr && carried->type.is_scalar() && !carried->type.is_float() &&
               (step->is(Opcode::add) ||
                (step->code >= Opcode::min && step->code <= Opcode::or_)) &&
               uses_[carried].size() == 1 && uses_[carried].front().op == step &&
               uses_[step->result()].size() == 1) {
      lockstep.folds[k] = step->code;
    }
  }
  return found + lockstep.folds.size() == loop.results.size();
}

// Whether all that it records is also read back in it.
bool LockstepAnalysis::keeps_tape_to_itself(const Op& op) const {
  std::map<std::int64_t, int> counts;
  for (const Region& region : op.regions) {
    walk_live(region, [&](const Op& inner) {
      if (uses_slot(inner.code)) ++counts[inner.number];
    });
  }
  return std::ranges::all_of(counts, [&](const auto& count) {
    return count.second == 2 && slot_uses_.at(count.first) == 2;
  });
}

// Whether no check comes after a write that the caller could see, or that a second start would.
bool LockstepAnalysis::can_start_again(const Op& loop,
                                       const std::vector<const Op*>& accesses) const {
  std::set<PlaceId> loaded;
  for (const Op* access : accesses) {
    const std::vector<PlaceId>& places = origins_.touched(*access);
    if (loads(*access)) loaded.insert(places.begin(), places.end());
  }
  int first_lasting = nesting_.end();
  for (const Op* write : accesses) {
    const auto is_loaded = [&](PlaceId place) { return loaded.contains(place); };
    if (!stores(*write) || (!outlives_failure(origins_, *write) &&
                            std::ranges::none_of(origins_.touched(*write), is_loaded))) {
      continue;
    }
    first_lasting =
        std::min(first_lasting, nesting_.position(outermost_in(nesting_, loop, *write)));
  }
  bool is_late = false;
  walk_live(loop.body(), [&](const Op& op) {
    is_late |= can_stop(op) && nesting_.position(op) > first_lasting;
  });
  return !is_late;
}

}  // namespace adjoin::ir
