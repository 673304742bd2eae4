// Picks the loops to checkpoint, and moves each into a segment.
//
// With a budget, those are the outermost loops that need a tape, and any inside them that can run
// for long. Whether one then takes checkpoints is decided as it runs.
#include <algorithm>
#include <limits>
#include <unordered_map>

#include "ad/checkpoint/candidates.h"
#include "ad/checkpoint/checkpoint.h"
#include "ad/checkpoint/obstacles.h"
#include "ir/analysis/uses.h"
#include "ir/clone.h"
#include "ir/rewrite.h"
#include "ir/segment.h"

namespace adjoin::ad {

using namespace ir;

namespace {

class Choice {
 public:
  Choice(const Module& module, const Request& request, const EntryActivity& leaves, Loops taping)
      : obstacles_(module, request.boundary, leaves),
        taping_(std::move(taping)),
        has_budget_(request.signature.tape_budget != 0) {
    FunctionSet repeated = launched_functions(module);
    for (const auto& fn : module.functions) {
      const Nesting nesting(*fn);
      walk(fn->body, [&](const Op& op) {
        if (!has_callee(op.code) || nesting.loop(op) == nullptr) return;
        repeated.insert(module.find(op.symbol));
      });
    }
    repeated = with_callees(module, std::move(repeated));
    for (const auto& fn : module.functions) {
      if (!fn->is_passive) visit(*fn, fn->body, !repeated.contains(fn.get()));
    }
  }

  Loops chosen;
  std::unordered_map<const Op*, Obstacle> refused;

 private:
  // Gives whether it chose any.
  bool visit(const Function& fn, const Region& region, bool is_outermost) {
    bool any = false;
    for (Op* op : region.ops) {
      bool holds_chosen = false;
      for (const Region& inner : op->regions) {
        holds_chosen |= visit(fn, inner, is_outermost && !is_loop(op->code));
      }
      any |= holds_chosen;
      if (!is_loop(op->code) || !is_wanted(*op, is_outermost, holds_chosen)) continue;
      if (std::optional<Obstacle> obstacle = obstacles_.find(fn, *op)) {
        if (op->has(Flag::checkpointed)) refused[op] = std::move(*obstacle);
      } else {
        chosen.insert(op);
        any = true;
      }
    }
    return any;
  }

  // A call inside a loop may keep its sweeps from fusing, and then it needs a tape after all.
  [[nodiscard]] bool is_wanted(const Op& loop, bool is_outermost, bool holds_chosen) const {
    if (!holds_chosen && !taping_.contains(&loop)) return false;
    if (loop.has(Flag::checkpointed)) return true;
    if (!has_budget_) return false;
    const bool is_elementwise = is_innermost_for(loop) && loop.results.empty();
    return (is_outermost && !is_elementwise) || can_outrun_its_data(loop);
  }

  const Obstacles obstacles_;
  const Loops taping_;
  bool has_budget_;
};

bool is_short(const Region& region) {
  bool calls = false;
  walk(region, [&](const Op& op) {
    calls |= has_callee(op.code) || op.is(Opcode::kernel) || op.effect() == Effect::allocates;
  });
  return !calls && !has_loop(region);
}

char kind_of_steps(const Op& loop) {
  if (is_short(loop.body())) return role::short_steps;
  const bool may_skip = std::ranges::any_of(loop.body().ops, [](const Op* op) {
    return !is_loop(op->code) && !std::ranges::all_of(op->regions, is_short);
  });
  return may_skip ? role::uneven_steps : role::long_steps;
}

// Of a `for` whose bounds are the segment's parameters. Gives how many are left, and the new
// bounds.
Values limit_counted(Op& loop, Value* limit, Builder& b) {
  Value* low = loop.low();
  Value* high = loop.high();
  // Unsigned, since a loop may have more iterations than an i64 can count.
  Value* all = b.select(b.binary(Opcode::lt, low, high), b.sub(high, low), b.integer(0));
  Value* count = b.select(b.binary(Opcode::lt, all, limit, Flag::unsigned_), all, limit);
  if (loop.has(Flag::down)) {
    high = loop.operands[0] = b.sub(high, count);
  } else {
    low = loop.operands[1] = b.add(low, count);
  }
  b.append(&loop);
  return {b.sub(all, count), low, high};
}

// Gives -1 if it would have gone on, and otherwise 0.
Values limit_while(Op& loop, Value* limit, Builder& b) {
  Function& fn = b.function();
  Value* again = loop.body().yields.front();
  const std::size_t left = add_carried(fn, loop, b.integer(0));
  const std::size_t count = add_carried(fn, loop, b.integer(0));
  if (!loop.body().ends_in_exit()) {
    Builder end = b.in(loop.body());
    loop.next(left) = end.select(again, b.integer(-1), b.integer(0));
    loop.next(count) = end.add(loop.carried(count), b.integer(1));
    loop.body().yields.front() =
        end.binary(Opcode::and_, again, end.binary(Opcode::lt, loop.next(count), limit));
  }
  b.append(&loop);
  return {loop.results[left]};
}

// The segment takes the limit, then the loop's operands, then what the loop captures.
void outline(Module& module, Op& loop, Builder& b) {
  Function& fn = b.function();
  Function& segment = module.add_function(fn.name + ".loop");
  segment.location = loop.location;
  segment.never_inline = true;
  Op* call = b.op(Opcode::call, {b.integer(std::numeric_limits<std::int64_t>::max())}, {},
                  Flag::checkpointed);
  call->symbol = segment.name;
  if (!loop.has(Flag::checkpointed)) call->flags.add(Flag::automatic);
  extend(call->operands, std::exchange(loop.operands, {}));
  const Values captures = free_values({.ops = {&loop}});
  const auto own = std::ssize(call->operands);
  extend(call->operands, captures);
  for (const Value* operand : call->operands) segment.add_parameter(operand->type, operand->name);
  const Values& parameters = segment.body.arguments;

  Cloner cloner(segment);
  for (auto next = parameters.begin() + own; const Value* value : captures) {
    cloner.map(value, *next++);
  }
  Op* copy = cloner.clone(loop);
  copy->flags.remove(Flag::checkpointed);
  copy->operands.assign(parameters.begin() + 1, parameters.begin() + own);
  const Values results = copy->results;
  Builder inside(segment, segment.body.ops, loop.location);
  Values& yields = segment.body.yields;
  yields = (loop.is(Opcode::for_) ? limit_counted : limit_while)(*copy, parameters[0], inside);

  for (const Value* value : yields) fn.make_result(call, value->type);
  hand_over_results(fn, loop, *call);
  for (const Value* value : captures) fn.make_result(call, value->type);
  extend(yields, results);
  yields.insert(yields.end(), parameters.begin() + own, parameters.end());
  call->activities.assign(yields.size(), role::value);
  call->activities.front() = kind_of_steps(loop);
}

// Flags the calls that a replay must not repeat, and the checkpointed calls that can reach one.
void flag_recorded_calls(Module& module) {
  std::vector<Op*> calls;
  FunctionSet replayed;
  FunctionSet rules;
  for (const auto& fn : module.functions) {
    walk(fn->body, [&](Op& op) {
      if (op.has(Flag::passive)) rules.insert(module.find(op.symbol));
      if (is_checkpointed_call(op)) replayed.insert(module.find(calls.emplace_back(&op)->symbol));
    });
  }
  // A C function that a rule calls is taken to be a function of its arguments.
  rules = with_callees(module, std::move(rules));
  for (const Function* fn : with_callees(module, std::move(replayed))) {
    if (rules.contains(fn)) continue;
    walk(fn->body, [](Op& op) {
      if (op.is(Opcode::foreign) && is_recorded(op)) op.flags.add(Flag::checkpointed);
    });
  }
  const FunctionSet recording = that_reach(module, [](const Op& op) {
    return op.is(Opcode::host) || (op.is(Opcode::foreign) && op.has(Flag::checkpointed));
  });
  for (Op* call : calls) {
    if (recording.contains(module.find(call->symbol))) call->flags.add(Flag::host);
  }
}

// The order of sums into shared memory, and so their rounding, differs from run to run.
void flag_shared_sums(Module& module) {
  const FunctionSet summing = that_reach(module, [](const Op& op) {
    return op.is(Opcode::atomic_add) || (op.is(Opcode::accumulate) && op.has(Flag::shared));
  });
  FunctionSet segments;
  for (const std::string& name : find_segments(module)) segments.insert(module.find(name));
  for (const Function* fn : with_callees(module, std::move(segments))) {
    walk(fn->body, [&](Op& op) {
      if (op.is(Opcode::parallel) && summing.contains(module.find(op.symbol))) {
        op.flags.add(Flag::shared);
      }
    });
  }
}

}  // namespace

void outline_checkpoints(Module& module, const Request& request, const EntryActivity& leaves,
                         const Differentiate& trial) {
  const auto is_flagged = [](const Op& op) { return op.has(Flag::checkpointed); };
  if (request.signature.tape_budget == 0 && that_reach(module, is_flagged).empty()) return;
  const Choice choice(module, request, leaves, find_taping_loops(module, request, trial));
  const std::size_t count = module.functions.size();
  for (std::size_t k = 0; k < count; ++k) {
    Function& fn = *module.functions[k];
    rebuild_all(fn, fn.body, [&](Op& op, Builder& b) {
      if (choice.chosen.contains(&op)) return outline(module, op, b);
      if (const auto found = choice.refused.find(&op); found != choice.refused.end()) {
        b.location = found->second.location;
        b.when(fn.boolean(true), [&](Builder& reached) {
          reached.op(Opcode::unsupported, {})->symbol = found->second.message;
        });
      }
      if (is_loop(op.code)) op.flags.remove(Flag::checkpointed);
      b.append(&op);
    });
  }
  flag_recorded_calls(module);
  flag_shared_sums(module);
}

}  // namespace adjoin::ad
