#include "ad/reverse.h"

#include <algorithm>
#include <ranges>

#include "ad/atomics.h"
#include "ad/dependence.h"
#include "ad/kernels.h"
#include "ad/sweep.h"
#include "ad/zero_fill.h"
#include "ir/rewrite.h"
#include "ir/ties.h"

namespace adjoin::ad {

using namespace ir;

namespace {

bool is_confined(const Op& allocation, const Primal& primal) {
  return primal.module_effects.is_confined(primal.origins.of(allocation.result()).front());
}

// Makes each `while` count its iterations, in its last result.
void count_iterations(Function& fn) {
  walk(fn.body, [&](Op& op) {
    if (!op.is(Opcode::while_)) return;
    const std::size_t k = add_carried(fn, op, fn.integer(0));
    std::vector<Op*> step;
    op.next(k) = Builder(fn, step, op.location).add(op.carried(k), fn.integer(1));
    op.body().ops.insert(op.body().ops.begin(), step.front());
    clear_yields_after_exit(fn, op.body());
  });
}

// Has the runtime keep a record of each task. A `parallel` gives the number of its own, and a
// `spawn` shares a slot with its reverse, by which the task finds its pullback.
void record_tasks(Function& fn, ReverseModule& shared, const FusionPlan& fusion) {
  walk(fn.body, [&](Op& op) {
    const bool has_tapes =
        is_launch(op.code) && shared.pullbacks.contains(op.symbol) && !fusion.is_fused(op);
    if (!has_tapes && !op.is(Opcode::wait)) return;
    op.flags.add(Flag::augmented);
    if (op.is(Opcode::parallel)) fn.make_result(&op, TypeKind::i64);
    if (op.is(Opcode::spawn)) op.number = shared.next_slot++;
  });
}

// Gives the tape to the calls that record on it.
void pass_tape(Function& fn, const ReverseModule& shared, Value* tape) {
  walk(fn.body, [&](Op& op) {
    if (op.is(Opcode::call) ? shared.pullbacks.contains(op.symbol)
                            : op.has(Flag::augmented) && !op.is(Opcode::wait)) {
      op.operands.insert(op.operands.begin(), tape);
    }
  });
}

class ReverseSweep {
 public:
  ReverseSweep(const Primal& primal, const ReverseModule& shared, const Derivatives& shadows,
               const Partials& partials, const FusionPlan& fusion, Twins& twins, Value* tape)
      : primal_(primal),
        activity_(primal.activity),
        shared_(shared),
        shadows_(shadows),
        partials_(partials),
        fusion_(fusion),
        twins_(twins),
        fn_(twins.reverse_fn),
        tape_(tape) {}

  Values run(const ReverseRequest& request) {
    const bool is_combined = &fn_ == &primal_.fn;
    Twin& root = twins_.add(
        {.primal = &primal_.fn.body, .reverse = is_combined ? nullptr : &fn_.body}, nullptr);
    Builder b(fn_, is_combined ? root.epilogue : fn_.body.ops, fn_.location);
    survey(primal_.fn.body);
    reverse_region(root, request.seeds, b);
    Values outputs;
    for (const Value* value : request.adjoints_of) outputs.push_back(adjoint(value, b));
    extend(outputs, twins_.recall(request.values));
    return outputs;
  }

  ValueMap<bool> fresh_shadows;
  const ReverseKernels* kernels = nullptr;

 private:
  // What the reverse of an operation, with all that is in it, has to do.
  struct Work {
    bool any = false;
    bool is_innermost = false;
    bool has_own_sources = false;  // it does something even if no adjoint enters by its results

    void absorb(const Work& inner) {
      any |= inner.any;
      has_own_sources |= inner.has_own_sources;
    }
  };

  Work survey(const Region& region) {
    Work total;
    if (region.ends_in_exit()) return total;
    for (const Op* op : region.ops) {
      if (!primal_.is_original(*op)) continue;
      Work& work = work_[op];
      work.any = needs_reverse(*op, primal_, shared_.may_repeat) ||
                 (has_callee(op->code) && shared_.pullbacks.contains(op->symbol));
      work.has_own_sources = work.any && op->effect() > Effect::reads && op->regions.empty();
      for (const Region& inner : op->regions) {
        work.absorb(survey(inner));
      }
      work.is_innermost = is_innermost_for(*op);
      total.absorb(work);
      if (op->is(Opcode::alloc) && activity_.has_shadow(op->result()) &&
          is_confined(*op, primal_)) {
        fresh_shadows[shadows_(op->result())] = true;
      }
    }
    return total;
  }

  Value* adjoint(const Value* value, Builder& b) {
    return adjoints_[value] != nullptr ? b.read(adjoints_[value]) : fn_.zero(value->type);
  }

  void add_to_adjoint(const Value* value, Value* term, Builder& b) {
    if (term == nullptr || !activity_.is_active(value)) return;
    Value*& variable = adjoints_[value];
    if (variable == nullptr) {
      variable = Builder(fn_, twins_.of(*value).prologue).var(fn_.zero(value->type));
    }
    b.write(variable, b.binary(Opcode::add, b.read(variable), term, Flag::reassoc));
  }

  // `seeds` are the adjoints of the yields; null is zero.
  void reverse_region(Twin& twin, const Values& seeds, Builder b) {
    const Region& region = *twin.primal;
    if (region.ends_in_exit()) return;
    for (std::size_t k = 0; k < seeds.size(); ++k) add_to_adjoint(region.yields[k], seeds[k], b);
    for (Op* op : std::views::reverse(region.ops)) {
      if (!work_[op].any) continue;
      b.location = op->location;
      if (fusion_.is_fused(*op)) {
        reverse_fused(*op, twin, seeds, b);
      } else if (op->is(Opcode::if_)) {
        reverse_if(*op, twin, b);
      } else if (is_loop(op->code)) {
        reverse_loop(*op, twin, b);
      } else if (op->is(Opcode::with_pullback)) {
        reverse_rule(*op, b);
      } else if (op->is(Opcode::kernel)) {
        kernels->reverse(*op, shadows_, twins_, b);
      } else if (is_atomic(op->code)) {
        reverse_atomic(*op, b);
      } else if (op->is(Opcode::cut) || op->is(Opcode::wait)) {
        Value* turn = op->is(Opcode::cut) ? op->result() : op->operands.front();
        b.op(op->code, {twins_.recall(turn)}, {}, Flag::reverse);
      } else if (op->effect() == Effect::opaque) {
        twin.calls_pullback = true;
        reverse_call(*op, b);
      } else if (op->effect() == Effect::allocates) {
        fill_with_zeros(shared_.module, twins_.recall(shadows_(op->result())), b);
      } else if (op->effect() == Effect::writes) {
        reverse_write(*op, b);
      } else if (adjoints_[op->result()] != nullptr) {
        reverse_value(*op, b);
      }
    }
  }

  void reverse_value(const Op& op, Builder& b) {
    Value* incoming = adjoint(op.result(), b);
    if (op.effect() == Effect::reads) return reverse_read(op, incoming, b);
    for (std::size_t k = 0; k < op.operands.size(); ++k) {
      const rules::Partial* partial = partials_.find(op, k);
      if (partial == nullptr) continue;
      const rules::Partial recalled{
          twins_.recall(partial->factor),
          partial->gate != nullptr ? twins_.recall(partial->gate) : nullptr};
      add_to_adjoint(op.operands[k], apply_partial(b, recalled, incoming, op.operands[k]->type), b);
    }
  }

  Values shadow_address(const Op& op) {
    Values address{twins_.recall(shadows_(op.operands.front()))};
    extend(address, twins_.recall(op.indices()));
    return address;
  }

  // Emits `body` with a maker of accesses to the shadow of what `op` touches.
  template <class Body>
  void on_shadow(const Op& op, Builder& b, const Body& body) {
    const Values address = shadow_address(op);
    if_shadowed(b, activity_, op.operands.front(), address.front(), [&](Builder& inside) {
      body(inside, [&](Opcode code, Value* stored) {
        Op* access = inside.op(code, address, {}, Flag::unchecked);
        access->symbol = op.symbol;
        access->leaf = op.leaf;
        if (stored != nullptr) access->operands.push_back(stored);
        if (stored == nullptr) fn_.make_result(access, moved_value(op)->type);
        return access;
      });
    });
  }

  void reverse_read(const Op& op, Value* incoming, Builder& b) {
    const bool is_shared = primal_.shares(op.operands.front());
    on_shadow(op, b, [&](Builder& inside, const auto& access) {
      if (op.is(Opcode::get)) {
        if (is_shared) return add_atomically({op, shadow_address(op)}, incoming, inside);
        Value* old = access(Opcode::get, nullptr)->result();
        access(Opcode::set, inside.binary(Opcode::add, old, incoming, Flag::reassoc));
        return;
      }
      Op* sum = access(Opcode::accumulate, incoming);
      if (is_shared) sum->flags.add(Flag::shared);
      // Only the reverse of a write reads a shadow.
      const Op* loop = primal_.nesting.loop(op);
      if (loop != nullptr && work_[loop].is_innermost && !primal_.origins.is_open() &&
          !primal_.effects.is_written_during(op, *loop)) {
        sum->flags.add(Flag::reassoc);
      }
    });
  }

  void reverse_write(const Op& op, Builder& b) {
    const Value* stored = op.operands.back();
    on_shadow(op, b, [&](Builder& inside, const auto& access) {
      if (activity_.is_active(stored)) {
        Op* taken = access(op.is(Opcode::set) ? Opcode::get : Opcode::load, nullptr);
        add_to_adjoint(stored, taken->result(), inside);
      }
      if (!op.is(Opcode::accumulate)) access(op.code, fn_.zero(stored->type));
    });
  }

  void reverse_atomic(const Op& op, Builder& b) {
    const bool has_adjoint = loads(op) && adjoints_[op.result()] != nullptr;
    Value* incoming = has_adjoint ? adjoint(op.result(), b) : nullptr;
    ShadowCell cell{op, shadow_address(op)};
    if (op.is(Opcode::atomic_cas)) cell.swapped = twins_.recall(op.results[1]);
    if_shadowed(b, activity_, op.operands.front(), cell.address.front(), [&](Builder& inside) {
      Value* outgoing = emit_reverse(cell, incoming, inside);
      if (stores(op)) add_to_adjoint(op.operands.back(), outgoing, inside);
    });
  }

  void reverse_call(const Op& op, Builder& b) {
    if (op.is(Opcode::dynamic)) {
      b.op(Opcode::dynamic, {tape_}, {}, Flag::reverse);
      return;
    }
    const auto& active = shared_.active.of(op.symbol);
    Values operands{tape_};
    if (op.is(Opcode::parallel)) {
      for (const std::size_t k : shared_.reverse_chunk(primal_, op, false)) {
        operands.push_back(twins_.recall(op.operands[k]));
      }
    }
    for (const std::size_t k : active.results) operands.push_back(adjoint(op.results[k], b));
    if (is_launch(op.code)) operands.push_back(twins_.recall(op.results.back()));
    Op* call = b.op(op.code, operands, {}, is_launch(op.code) ? Flag::reverse : Flags());
    call->number = op.number;
    call->symbol = shared_.pullbacks.at(op.symbol)->name;
    for (const std::size_t k : active.parameters) {
      add_to_adjoint(op.operands[k], fn_.make_result(call, op.operands[k]->type), b);
    }
  }

  // Calls a custom rule's reverse function, which gives an adjoint for each float argument.
  void reverse_rule(const Op& tie, Builder& b) {
    Values operands;
    for (std::size_t k = 0; Value* shadow : tied_derivatives(tie)) {
      const Value* result = tie.results[k++];
      operands.push_back(result->type.is_float() ? adjoint(result, b) : twins_.recall(shadow));
    }
    for (Value* argument : tied_arguments(tie)) {
      const bool is_own_shadow = !shared_.module.is_differentiable(argument->type);
      operands.push_back(twins_.recall(is_own_shadow ? argument : shadows_(argument)));
    }
    extend(operands, twins_.recall(tied_residuals(tie)));
    Op* call = b.op(Opcode::call, operands);
    call->symbol = tie.symbol;
    for (const Value* argument : tied_arguments(tie)) {
      if (!argument->type.is_float()) continue;
      add_to_adjoint(argument, fn_.make_result(call, argument->type), b);
    }
  }

  void reverse_if(Op& op, Twin& parent, Builder& b) {
    Values seeds;
    for (const Value* result : op.results) {
      seeds.push_back(adjoints_[result] != nullptr ? adjoint(result, b) : nullptr);
    }
    Op* branch = b.make_if(twins_.recall(op.operands.front()));
    for (const int side : {0, 1}) {
      Twin& twin = twins_.add({.primal = &op.regions[side],
                               .primal_op = &op,
                               .reverse = &branch->regions[side],
                               .reverse_op = branch},
                              &parent);
      reverse_region(twin, seeds, b.in(*twin.reverse));
    }
  }

  // Spreads adjoints of a loop's results over its yields, which a `while` starts with a condition.
  static Values as_yields(const Op& op, Values of_results) {
    of_results.resize(op.results.size());
    if (op.is(Opcode::while_)) of_results.insert(of_results.begin(), nullptr);
    return of_results;
  }

  void reverse_loop(Op& op, Twin& parent, Builder& b) {
    Values carried(op.results.size());
    Value* any_enters = fn_.boolean(work_[&op].has_own_sources);
    for (std::size_t k = 0; k < carried.size(); ++k) {
      if (!primal_.carries_active(op, k)) continue;
      Value* entering = adjoint(op.results[k], b);
      carried[k] = b.var(entering);
      Value* is_some = b.binary(Opcode::ne, entering, fn_.zero(entering->type), Flag::derived);
      any_enters = b.binary(Opcode::or_, any_enters, is_some);
    }
    const bool is_counted = op.is(Opcode::for_);
    Op* skip = b.make_if(any_enters);
    skip->flags.add(Flag::linear);
    Op* loop = b.in(skip->body())
                   .make_for(is_counted ? twins_.recall(op.low()) : fn_.integer(0),
                             twins_.recall(is_counted ? op.high() : op.results.back()));
    if (!op.has(Flag::down)) loop->flags.add(Flag::down);
    loop->number = in_sweep::reverse;
    if (op.has(Flag::cold)) loop->flags.add(Flag::cold);
    Twin& twin = twins_.add({.primal = &op.body(),
                             .primal_op = &op,
                             .reverse = &loop->body(),
                             .reverse_op = loop,
                             .skip = skip,
                             .is_order_free = shared_.may_reorder && work_[&op].is_innermost &&
                                              has_independent_iterations(primal_, op)},
                            &parent);
    Builder inside = b.in(loop->body());
    Values seeds;
    for (Value* variable : carried)
      seeds.push_back(variable != nullptr ? inside.read(variable) : nullptr);
    reverse_region(twin, as_yields(op, seeds), inside);
    for (std::size_t k = 0; k < carried.size(); ++k) {
      if (carried[k] == nullptr) continue;
      inside.write(carried[k], adjoint(op.carried(k), inside));
      add_to_adjoint(op.initial(k), b.read(carried[k]), b);
    }
  }

  void reverse_fused(Op& op, Twin& parent, const Values& outer_seeds, Builder& b) {
    Builder early(fn_, twins_.before(op), op.location);
    const Values seeds =
        as_yields(op, fusion_.emit_early_adjoints(primal_, op, outer_seeds, early));
    if (op.is(Opcode::parallel)) return fuse_chunks(op, seeds, b);
    if (is_loop(op.code)) op.number = in_sweep::both;
    for (Region& region : op.regions) {
      Twin& twin = twins_.add({.primal = &region, .primal_op = &op}, &parent);
      reverse_region(twin, seeds, Builder(fn_, twin.epilogue, op.location));
    }
    // A running sum hands its adjoint back unchanged.
    for (std::size_t k = 0; is_loop(op.code) && k < op.results.size(); ++k) {
      if (primal_.carries_active(op, k))
        add_to_adjoint(op.initial(k), adjoint(op.results[k], b), b);
    }
  }

  void fuse_chunks(Op& op, const Values& seeds, Builder& b) {
    shared_.reverse_chunk(primal_, op, true);
    const auto& active = shared_.active.of(op.symbol);
    for (const std::size_t k : active.results) {
      op.operands.push_back(seeds[k] != nullptr ? seeds[k] : fn_.zero(op.results[k]->type));
    }
    for (const std::size_t k : active.parameters) {
      add_to_adjoint(op.operands[k], fn_.make_result(&op, op.operands[k]->type), b);
    }
  }

  const Primal& primal_;
  const ActivityAnalysis& activity_;
  const ReverseModule& shared_;
  const Derivatives& shadows_;
  const Partials& partials_;
  const FusionPlan& fusion_;
  Twins& twins_;
  Function& fn_;
  Value* tape_;
  OpMap<Work> work_;
  ValueMap<Value*> adjoints_;  // variables of the reverse function
};

}  // namespace

bool needs_reverse(const Op& op, const Primal& primal, bool may_repeat) {
  const ActivityAnalysis& activity = primal.activity;
  if (op.is(Opcode::dynamic) || op.is(Opcode::with_pullback) || takes_turns(op)) return true;
  if (op.is(Opcode::kernel)) return is_active_kernel(op, activity);
  if (is_atomic(op.code) && stores(op)) return activity.touches_active(op);
  if (op.is(Opcode::accumulate))
    return activity.is_active(op.operands.back()) && activity.touches_active(op);
  if (op.effect() == Effect::writes) return activity.touches_active(op);
  if (op.effect() == Effect::allocates) {
    return may_repeat && activity.has_shadow(op.result()) && !is_confined(op, primal);
  }
  return !has_callee(op.code) &&
         std::ranges::any_of(op.results, [&](const Value* v) { return activity.is_active(v); });
}

Values reverse_function(const Primal& primal, ReverseModule& shared, const Derivatives& shadows,
                        const std::function<ReverseRequest()>& forward_sweep) {
  Function& fn = primal.fn;
  const Partials partials(fn, primal.activity);
  const bool may_fuse = shared.may_fuse && primal.timing == Timing::at_once;
  const FusionPlan fusion = may_fuse ? FusionPlan(primal, partials) : FusionPlan();
  const Reloads reloads(primal, fusion);
  const ReverseKernels kernels(primal, fusion);
  const ReverseRequest request = forward_sweep();
  Function& reverse = request.reverse;
  record_tasks(fn, shared, fusion);
  if (fn.body.ends_in_exit()) {
    pass_tape(fn, shared, request.tape.forward);
    Values outputs = zeros(reverse, types_of(request.adjoints_of));
    extend(outputs, zeros(reverse, types_of(request.values)));
    return outputs;
  }
  count_iterations(fn);

  Twins twins(fn, reverse);
  for (std::size_t k = 0;
       const Value* parameter : std::span(fn.body.arguments).last(request.given.size())) {
    twins.give(parameter, request.given[k++]);
  }
  ReverseSweep sweep(primal, shared, shadows, partials, fusion, twins, request.tape.reverse);
  sweep.kernels = &kernels;
  const Values outputs = sweep.run(request);
  pass_tape(fn, shared, request.tape.forward);
  const std::size_t primal_results = reverse.body.yields.size();
  extend(reverse.body.yields, outputs);  // so that their placeholders are replaced too
  emit_tape(plan_tape(primal, reloads, twins, sweep.fresh_shadows), reloads, twins, request.tape,
            shared.next_slot);
  const Values defined(reverse.body.yields.begin() + static_cast<std::ptrdiff_t>(primal_results),
                       reverse.body.yields.end());
  reverse.body.yields.resize(primal_results);
  return defined;
}

}  // namespace adjoin::ad
