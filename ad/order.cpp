#include "ad/order.h"

#include <algorithm>

#include "ir/analysis/bands.h"
#include "ir/analysis/uses.h"
#include "ir/rewrite.h"
#include "ir/ties.h"

namespace adjoin::ad {

using namespace ir;

namespace {

class Ordering {
 public:
  Ordering(const Module& module, const Effects& effects, const ActivityAnalysis& activity)
      : module_(module),
        effects_(effects),
        origins_(effects.origins),
        activity_(activity),
        is_observed_(origins_.places().size()),
        is_ordered_(origins_.places().size()) {
    for (const auto& fn : module.functions) survey(*fn);
    // Code that we cannot see may do anything there.
    for (const PlaceId place : origins_.roots()[world].places) {
      if (origins_.is_open()) is_observed_[place] = is_ordered_[place] = true;
    }
  }

  [[nodiscard]] FunctionSet find_communicating() const {
    const Concurrency& concurrency = effects_.concurrency;
    FunctionSet found;
    bool any_writes = is_shared_ || !dispatchers_.empty();
    for (const auto& fn : module_.functions) {
      walk(fn->body, [&](const Op& op) {
        if (op.is(Opcode::parallel) && !keeps_chunks_apart(op))
          found.insert(module_.find(op.symbol));
        for_each_kernel_place(origins_, op, [&](PlaceId place, Role role) {
          any_writes |= is_written(role) && activity_.is_active(place) &&
                        concurrency.is_shared(origins_.places()[place].root);
        });
        any_writes |= is_access_or_atomic(op) && stores(op) && activity_.touches_active(op) &&
                      concurrency.is_shared(op.operands.front()) && !is_result_of_task(op);
      });
    }
    for (const auto& fn : module_.functions) {
      if (concurrency.is_unstructured() && any_writes) found.insert(fn.get());
    }
    return with_callees(module_, std::move(found));
  }

  void rewrite(Function& fn, bool makes_cuts) {
    makes_cuts_ = makes_cuts;
    const bool is_concurrent = effects_.concurrency.runs_beside_others(fn);
    Substitution substitution;
    rebuild_all(fn, fn.body, [&](Op& op, Builder& b) {
      const bool is_host =
          op.is(Opcode::host) || (is_passive_call(op) && effects_.summary(op).has_barrier);
      if (is_concurrent && adds_in_its_own_way(op)) b.op(Opcode::alone, {});
      const bool is_heard = is_atomic(op.code) && any_of(op, is_observed_);
      if (is_host || (releases(op) && (is_heard || !is_atomic(op.code)))) cut(b);
      if (!is_atomic(op.code) || !needs_hold(op)) {
        b.append(&op);
      } else if (op.code < Opcode::atomic_max) {
        hold(op, b);
      } else {
        substitution.replace(op.result(), expand_extremum(op, b));
      }
      if (is_host || (acquires(op) && (is_lock(op.code) || is_used_.contains(&op)))) cut(b);
    });
    substitution.apply(fn.body);
  }

 private:
  void survey(Function& fn) {
    const auto uses = find_uses(fn, Doomed::counted);
    walk(fn.body, [&](const Op& op) {
      if (!is_atomic(op.code)) return;
      if (std::ranges::any_of(op.results, [&](const Value* v) { return !uses[v].empty(); })) {
        is_used_.insert(&op);
      }
      for (const PlaceId place : origins_.touched(op)) {
        if (is_used_.contains(&op)) is_observed_[place] = true;
        if (!commutes(op)) is_ordered_[place] = true;
      }
    });
  }

  [[nodiscard]] bool any_of(const Op& atomic, const std::vector<bool>& marks) const {
    return std::ranges::any_of(origins_.touched(atomic), [&](PlaceId p) { return marks[p]; });
  }

  [[nodiscard]] bool gives_derivative(const Op& atomic) const {
    return loads(atomic) &&
           (activity_.is_active(atomic.result()) || activity_.has_shadow(atomic.result()));
  }

  // A task that acquires through a cell may go on to read it plainly.
  [[nodiscard]] bool sees_order(const Op& atomic) const {
    return gives_derivative(atomic) || (acquires(atomic) && is_used_.contains(&atomic));
  }

  [[nodiscard]] bool commutes(const Op& op) const {
    return (op.is(Opcode::atomic_add) || op.is(Opcode::atomic_load)) && !sees_order(op);
  }

  [[nodiscard]] bool needs_hold(const Op& atomic) const {
    if (!stores(atomic) && !sees_order(atomic)) return false;
    const Type& type = moved_value(atomic)->type;
    if (type.is_float()) return activity_.touches_active(atomic) && any_of(atomic, is_ordered_);
    return module_.is_differentiable(type) && activity_.has_shadow(atomic.operands.front());
  }

  // Whether no derivative can pass through memory from one chunk to another.
  [[nodiscard]] bool keeps_chunks_apart(const Op& launch) const {
    const Summary& summary = effects_.summary(launch);
    if (!summary.has_barrier && !has_atomics(launch)) return true;
    if (dispatchers_.contains(module_.find(launch.symbol))) return false;
    Function& chunk = *module_.find(launch.symbol);
    const Bands bands(chunk);
    return std::ranges::all_of(summary.writes, [&](PlaceId place) {
      if (!activity_.is_active(place) ||
          !effects_.concurrency.is_shared(origins_.places()[place].root)) {
        return true;
      }
      const FunctionEffects& own = effects_.in(chunk);
      std::vector<const Op*> accesses;
      std::ranges::copy(own.readers(place, {0, own.nesting.end()}), std::back_inserter(accesses));
      std::ranges::copy(own.writers(place, {0, own.nesting.end()}), std::back_inserter(accesses));
      const auto all = [&](const auto& holds) {
        return std::ranges::all_of(accesses, [&](const Op* op) { return holds(*op); });
      };
      const auto is_own_part = [&](const Op& op) {
        return op.is(Opcode::store) && std::ranges::count(op.indices(), bands.chunk_number()) != 0;
      };
      if (accesses.empty() || all(is_own_part) || all([&](const Op& op) { return commutes(op); }))
        return true;
      return all(is_access_or_atomic) && effects_.concurrency.are_aligned(accesses) &&
             are_apart(bands.find(accesses));
    });
  }

  // Whether its reverse runs code that adds to a shared adjoint, and knows nothing of tasks.
  [[nodiscard]] bool adds_in_its_own_way(const Op& op) const {
    if (!op.is(Opcode::with_pullback)) return false;
    std::vector<bool> is_reached(origins_.roots().size());
    for (const Value* argument : tied_arguments(op)) {
      if (activity_.has_shadow(argument))
        origins_.mark_reachable(origins_.of(argument), is_reached);
    }
    for (RootId root = 0; root < is_reached.size(); ++root) {
      if (is_reached[root] && effects_.concurrency.is_shared(root)) return true;
    }
    return false;
  }

  [[nodiscard]] bool is_result_of_task(const Op& store) const {
    return std::ranges::all_of(origins_.of(store.operands.front()), [&](RootId root) {
      const Op* allocation = origins_.roots()[root].allocation;
      return allocation != nullptr && allocation->has(Flag::ordered);
    });
  }

  [[nodiscard]] bool has_atomics(const Op& launch) const {
    return with_atomics_.contains(module_.find(launch.symbol));
  }

  void cut(Builder& b) const {
    if (makes_cuts_) b.op(Opcode::cut, {}, {TypeKind::i64});
  }

  // Both stamps are taken under the hold, so no other task's on that cell falls between them.
  void hold(Op& atomic, Builder& b) const {
    Op* start = b.op(Opcode::hold, cell_of(atomic));
    start->symbol = atomic.symbol;
    start->leaf = atomic.leaf;
    cut(b);
    b.append(&atomic);
    cut(b);
    b.op(Opcode::unhold, {});
  }

  static Values cell_of(const Op& atomic) {
    return {atomic.operands.begin(), atomic.operands.begin() + 1 + std::ssize(atomic.indices())};
  }

  // Gives the old value.
  Value* expand_extremum(const Op& op, Builder& b) const {
    Function& fn = b.function();
    Value* offered = op.operands.back();
    const auto make = [&](Opcode code, const Values& operands) {
      std::vector<Op*> nowhere;
      Op* made = Builder(fn, nowhere).copy(op, cell_of(op));
      made->code = code;
      made->results.resize(1);
      extend(made->operands, operands);
      return made;
    };
    Op* loop = b.make_while({fn.zero(offered->type)});
    Builder inside = b.in(loop->body());
    Op* seen = make(Opcode::atomic_load, {});
    seen->flags.remove(Flag::release);
    sees_order(op) ? hold(*seen, inside) : inside.append(seen);

    const Opcode beats = op.is(Opcode::atomic_max) ? Opcode::gt : Opcode::lt;
    Op* branch = inside.make_if(inside.binary(beats, offered, seen->result()),
                                {TypeKind::boolean, offered->type});
    Builder winning = b.in(branch->regions[0]);
    Op* swap = make(Opcode::atomic_cas, {seen->result(), offered});
    Value* swapped = fn.make_result(swap, TypeKind::boolean);
    hold(*swap, winning);
    branch->regions[0].yields = {winning.unary(Opcode::not_, swapped), swap->result()};
    branch->regions[1].yields = {fn.boolean(false), seen->result()};
    loop->body().yields = branch->results;
    return loop->result();
  }

  const Module& module_;
  const Effects& effects_;
  const Origins& origins_;
  const ActivityAnalysis& activity_;
  const FunctionSet with_atomics_ =
      that_reach(module_, [](const Op& op) { return is_atomic(op.code); });
  const FunctionSet dispatchers_ =
      that_reach(module_, [](const Op& op) { return op.is(Opcode::dynamic); });
  const bool is_shared_ = effects_.concurrency.has_unseen_tasks();
  std::set<const Op*> is_used_;    // the atomics with a result that is
  std::vector<bool> is_observed_;  // for each place: whether one of those touches it
  std::vector<bool> is_ordered_;   // for each place: whether any that touches it does not commute
  bool makes_cuts_ = false;
};

}  // namespace

bool needs_order(const Module& module, const Boundary& boundary) {
  const auto is_concurrent = [](const Op& op) { return is_atomic(op.code) || is_launch(op.code); };
  return boundary.is_shared || !that_reach(module, is_concurrent).empty();
}

void order_tasks(Module& module, const Effects& effects, const ActivityAnalysis& activity,
                 bool for_reverse) {
  Ordering ordering(module, effects, activity);
  const FunctionSet communicating = for_reverse ? ordering.find_communicating() : FunctionSet();
  for (const auto& fn : module.functions) {
    if (!fn->is_passive) ordering.rewrite(*fn, communicating.contains(fn.get()));
  }
}

}  // namespace adjoin::ad
