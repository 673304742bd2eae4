#include "ad/tape_plan.h"

#include <algorithm>

#include "rules/partial.h"

namespace adjoin::ad {

using namespace ir;

namespace {

constexpr std::size_t max_recomputed_for_one = 48;

// Whether a change in the last bit of an operand can change the result by a step. Arithmetic that
// is done twice need not round alike, so such a result must not depend on any.
bool is_discontinuous(const Op& op) {
  if (op.operands.empty() || !op.operands.front()->type.is_float()) return false;
  if (!op.result()->type.is_float()) return true;
  for (std::size_t k = 0; op.is(Opcode::primitive) && k < op.operands.size(); ++k) {
    if (!rules::has_partial(op, k)) return true;
  }
  return false;
}

class Planner {
 public:
  Planner(const Primal& primal, const Reloads& reloads, const Twins& twins,
          const ValueMap<bool>& fresh_shadows)
      : primal_(primal), reloads_(reloads), twins_(twins), fresh_shadows_(fresh_shadows) {}

  TapePlan run() {
    Values wanted = twins_.recalled();
    const auto by_position = [&](const Value* value) {
      return std::pair(value->op == nullptr ? 0 : twins_.nesting.position(*value->op), value->id);
    };
    std::ranges::sort(wanted, {}, by_position);
    for (Value* value : wanted) {
      if (!can_recompute(value) && !fresh_shadows_[value]) tape(value);
    }
    for (Value* value : wanted) require(value);
    while (!pending_.empty()) {
      Value* next = pending_.back();
      pending_.pop_back();
      require(next);
    }
    std::ranges::sort(plan_.recomputed, {}, by_position);
    return std::move(plan_);
  }

 private:
  bool is_settled(Value* value) { return twins_.at_hand(value) != nullptr || is_planned_[value]; }

  bool can_reload(const Op& op) {
    return op.effect() == Effect::reads &&
           (reloads_.is_stable(op) || reloads_.snapshot(op) != nullptr);
  }

  bool is_exact(Value* value) {
    return twins_.at_hand(value) != nullptr ||
           (value->kind == ValueKind::result && can_reload(*value->op));
  }

  bool can_recompute(const Value* value) {
    if (value->kind != ValueKind::result) return false;
    const Op& op = *value->op;
    if (op.effect() > Effect::view) return can_reload(op);
    if (is_discontinuous(op)) {
      return std::ranges::all_of(op.operands, [&](Value* operand) { return is_exact(operand); });
    }
    // A call that only a partial needs costs the same in either sweep.
    const bool is_dear = op.is(Opcode::primitive) ? op.primitive->cost == Cost::call
                                                  : op.is(Opcode::div) && is_taped_briefly(op);
    return !is_dear || !primal_.is_original(op);
  }

  // In a fused loop the tape is read back from the cache, which is quicker than dividing.
  bool is_taped_briefly(const Op& op) {
    const Op* inner = twins_.nesting.loop(op);
    const Op* outer = inner != nullptr ? twins_.nesting.loop(*inner) : nullptr;
    return outer != nullptr && op.result()->type.is_float() && twins_.of(outer->body()).is_sweep();
  }

  std::span<Value* const> inputs(const Op& op) {
    return reloads_.snapshot(op) != nullptr ? op.indices() : op.operands;
  }

  const Op* loop_of(const Value& value) {
    if (value.op == nullptr || value.kind == ValueKind::argument) return value.op;
    return twins_.nesting.loop(*value.op);
  }

  void tape(Value* value) {
    if (!std::exchange(is_planned_[value], true)) plan_.taped.push_back(value);
  }

  void recompute(Value* value) {
    is_planned_[value] = true;
    plan_.recomputed.push_back(value);
    const auto needs = inputs(*value->op);
    pending_.insert(pending_.end(), needs.begin(), needs.end());
    const Snapshot* snapshot = reloads_.snapshot(*value->op);
    if (snapshot == nullptr || std::exchange(is_snapshot_used_[snapshot->load], true)) return;
    plan_.snapshots.push_back(snapshot);
    pending_.insert(pending_.end(), snapshot->first.begin(), snapshot->first.end());
    pending_.insert(pending_.end(), snapshot->sizes.begin(), snapshot->sizes.end());
  }

  void require(Value* value) {
    if (is_settled(value)) return;
    if (fresh_shadows_[value]) return recompute(value);
    if (!can_recompute(value)) return tape(value);
    Values slice{value};
    Value* missing = nullptr;
    for (std::size_t next = 0; next < slice.size(); ++next) {
      for (Value* input : inputs(*slice[next]->op)) {
        if (is_settled(input) || input == missing || loop_of(*input) != loop_of(*value) ||
            std::ranges::find(slice, input) != slice.end()) {
          continue;
        }
        if (can_recompute(input)) {
          slice.push_back(input);
        } else if (std::exchange(missing, input) != nullptr) {
          return tape(value);
        }
      }
      if (slice.size() > max_recomputed_for_one) return tape(value);
    }
    if (missing != nullptr && missing->type.size() > value->type.size()) return tape(value);
    if (missing != nullptr) tape(missing);
    for (Value* part : slice) recompute(part);
  }

  const Primal& primal_;
  const Reloads& reloads_;
  const Twins& twins_;
  const ValueMap<bool>& fresh_shadows_;
  TapePlan plan_;
  ValueMap<bool> is_planned_;
  OpMap<bool> is_snapshot_used_;
  Values pending_;
};

}  // namespace

TapePlan plan_tape(const Primal& primal, const Reloads& reloads, const Twins& twins,
                   const ValueMap<bool>& fresh_shadows) {
  return Planner(primal, reloads, twins, fresh_shadows).run();
}

}  // namespace adjoin::ad
