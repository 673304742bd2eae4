#include "ad/checkpoint/obstacles.h"

#include <algorithm>
#include <set>

#include "ir/ties.h"

namespace adjoin::ad {

using namespace ir;

namespace {

constexpr const char* refusal = "cannot checkpoint this loop, because ";

bool is_reference(const Value* value) { return value->type.is_reference(); }

// Sums into one cell commute, and one whose old value matters has a `cut` beside it.
bool synchronises(const Op& op) {
  if (op.is(Opcode::atomic_add) && op.operands.back()->type.is_float()) return false;
  return is_atomic(op.code) || is_lock(op.code) || takes_turns(op) || op.is(Opcode::alone);
}

}  // namespace

bool is_recorded(const Op& op) { return op.is(Opcode::host) || writes_foreign(op); }

Obstacles::Obstacles(const Module& module, const Boundary& boundary, const EntryActivity& leaves)
    : module_(module),
      effects_(module, boundary),
      activity_(module, effects_.origins, *boundary.entries.front(), leaves),
      is_given_derivatives_(effects_.origins.roots().size()) {
  const Origins& origins = effects_.origins;
  for (const auto& fn : module.functions) {
    walk(fn->body, [&](const Op& op) {
      for_each_kernel_place(origins, op, [&](PlaceId place, Role role) {
        if (is_written(role) && activity_.is_active(place)) {
          is_given_derivatives_[origins.places()[place].root] = true;
        }
      });
      if (!is_access_or_atomic(op) || !stores(op)) return;
      if (!activity_.is_active(moved_value(op)) && !activity_.has_shadow(moved_value(op))) return;
      for (const RootId root : origins.of(op.operands.front())) is_given_derivatives_[root] = true;
    });
  }
}

// Such memory has one private shadow, which a replay on a copy of it would miss.
bool Obstacles::borrows_shadowed_memory(const Op& op) const {
  if (!op.is(Opcode::host) && !op.has(Flag::inactive)) return false;
  const std::size_t error = op.has(Flag::caught) ? error_size : 0;
  std::vector<bool> reached(is_given_derivatives_.size());
  for (const Value* result : std::span(op.results).first(op.results.size() - error)) {
    if (!activity_.has_shadow(result)) continue;
    effects_.origins.mark_reachable(effects_.origins.of(result), reached);
  }
  for (RootId root = 0; root < reached.size(); ++root) {
    if (reached[root] && is_given_derivatives_[root]) return true;
  }
  return false;
}

const char* Obstacles::object_to(const Op& op, Route route) const {
  if (op.is(Opcode::dynamic)) {
    return "it makes a dynamic call here, whose effects are not known. Make the call static, or "
           "leave the loop unmarked";
  }
  if (synchronises(op)) {
    return "it uses a lock, an atomic or a task here, and a replay could not repeat their order. "
           "Move that out of the loop, or leave the loop unmarked";
  }
  if (route.in_task && is_recorded(op) && !(route.in_rule && op.is(Opcode::foreign))) {
    return "a parallel loop in it calls the host or a C function here, in an order that cannot be "
           "recorded. Make that loop serial, or move the call out of it";
  }
  if (!route.in_rule && borrows_shadowed_memory(op)) {
    return "the call here returns memory in which differentiated data may be stored. Get that "
           "memory before the loop, or keep differentiated data in arrays that the function makes";
  }
  return nullptr;
}

bool Obstacles::changes_shared_memory(const Function& fn, const Op& loop) const {
  if (!effects_.concurrency.runs_beside_others(fn)) return false;
  const FunctionEffects& own = effects_.in(fn);
  const auto is_shared = [&](const Value* v) { return effects_.concurrency.is_shared(v); };
  for (PlaceId place = 0; place < effects_.origins.places().size(); ++place) {
    if (effects_.concurrency.is_shared(effects_.origins.places()[place].root) &&
        own.is_written(place, own.nesting.span(loop))) {
      return true;
    }
  }
  // What the loop carries, and what it reaches through references, may be copied as state too.
  bool copies_shared = std::ranges::any_of(loop.results, is_shared);
  walk(loop.body(), [&](const Op& op) {
    copies_shared |= is_access(op) && is_reference(moved_value(op)) && is_shared(moved_value(op));
  });
  return copies_shared;
}

std::optional<Obstacle> Obstacles::find(const Function& fn, Op& loop) const {
  std::optional<Obstacle> found;
  const auto note = [&](const Op& op, const char* cause) {
    if (cause == nullptr || found) return;
    found = {op.location != 0 ? op.location : loop.location, std::string(refusal) + cause};
  };
  std::vector<std::pair<const Region*, Route>> pending{{&loop.body(), {}}};
  std::set<std::pair<const Region*, Route>> seen;
  while (!pending.empty() && !found) {
    const auto [region, route] = pending.back();
    pending.pop_back();
    walk(*region, [&](const Op& op) {
      note(op, object_to(op, route));
      if (!has_callee(op.code)) return;
      const std::pair callee(
          &module_.find(op.symbol)->body,
          Route{route.in_rule || op.has(Flag::passive), route.in_task || is_launch(op.code)});
      if (seen.insert(callee).second) pending.emplace_back(callee);
    });
  }
  const Nesting& nesting = effects_.in(fn).nesting;
  walk(loop.body(), [&](const Op& op) {
    for (const Value* operand : op.operands) {
      if (!operand->type.is(TypeKind::tape) || nesting.defines(loop, *operand)) continue;
      note(loop, "it is part of an inner gradient. Checkpoint a loop around that gradient instead");
    }
  });
  if (changes_shared_memory(fn, loop)) {
    note(loop,
         "its state includes memory that other tasks may be using. Let it work on arrays of its "
         "task's own, and copy them out afterwards");
  }
  return found;
}

}  // namespace adjoin::ad
