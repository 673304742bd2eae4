#include "ad/differentiate.h"

#include <deque>
#include <map>
#include <set>
#include <utility>

#include "ad/callees.h"
#include "ad/checkpoint/checkpoint.h"
#include "ad/custom/rules.h"
#include "ad/entry.h"
#include "ad/order.h"
#include "ad/reverse.h"
#include "ir/passes/tasks.h"
#include "ir/rewrite.h"

namespace adjoin::ad {

using namespace ir;

namespace {

// The functions with anything to reverse, in themselves or in what they call.
std::vector<Function*> find_reversible(const Module& module, const std::deque<Primal>& primals,
                                       const ReverseModule& shared) {
  std::map<const Function*, std::vector<Function*>> callers;
  std::vector<Function*> found;
  // Even one that does nothing stands between the task that spawns it and those that wait.
  FunctionSet spawned;
  for (const Primal& primal : primals) {
    walk(primal.fn.body, [&](const Op& op) {
      if (op.is(Opcode::spawn)) spawned.insert(module.find(op.symbol));
    });
  }
  for (const Primal& primal : primals) {
    bool is_needed =
        !shared.active.of(primal.fn.name).results.empty() || spawned.contains(&primal.fn);
    walk(primal.fn.body, [&](const Op& op) {
      is_needed |= needs_reverse(op, primal, shared.may_repeat);
      if (has_callee(op.code)) callers[module.find(op.symbol)].push_back(&primal.fn);
    });
    if (is_needed) found.push_back(&primal.fn);
  }
  std::set<const Function*> seen(found.begin(), found.end());
  for (std::size_t next = 0; next < found.size(); ++next) {
    for (Function* caller : callers[found[next]]) {
      if (seen.insert(caller).second) found.push_back(caller);
    }
  }
  return found;
}

std::vector<bool> find_caller_writes(const Origins& origins, const Request& request) {
  const std::vector<bool>& promises = request.signature.unmodified;
  std::vector<bool> may_write;
  for (const Root& root : origins.roots()) {
    const bool is_promised = root.argument != no_argument &&
                             std::cmp_less(root.argument, promises.size()) &&
                             promises[root.argument];
    may_write.push_back(request.signature.mode == Mode::split && root.is_visible && !is_promised);
  }
  return may_write;
}

void reverse_module(Module& module, const Request& request, const Effects& effects,
                    const ActivityAnalysis& activity, Entry& entry) {
  const Signature& signature = request.signature;
  const bool is_split = signature.mode == Mode::split;
  const std::vector<bool> caller_may_write = find_caller_writes(effects.origins, request);
  const ForwardSweep sweep(module, activity, Tangents::without);
  ReverseModule shared{.module = module,
                       .active = {module, [&](const Value* v) { return activity.is_active(v); }},
                       .may_fuse = signature.disposable_shadows && !signature.strict,
                       .may_reorder = !signature.strict,
                       .may_repeat = is_split,
                       .next_slot = sweep.first_free_slot()};
  std::deque<Primal> primals;
  for (const auto& fn : module.functions) {
    if (fn->is_passive) continue;
    Primal& primal = primals.emplace_back(*fn, effects, activity);
    primal.caller_may_write = &caller_may_write;
    if (&primal.fn != &entry.function()) continue;
    primal.timing = is_split ? Timing::after_return : Timing::at_once;
  }
  assign_roles(primals);
  const auto add_pullback = [&](const Function& fn) {
    Function& pullback = module.add_function(fn.name + ".pullback");
    pullback.location = fn.location;
    return &pullback;
  };
  for (const Function* fn : find_reversible(module, primals, shared)) {
    if (fn != &entry.function()) shared.pullbacks[fn->name] = add_pullback(*fn);
  }
  std::map<const Function*, Primal*> remaining;
  for (Primal& primal : primals) remaining[&primal.fn] = &primal;
  shared.reverse_chunk = [&](const Primal& launcher, const Op& launch, bool fused) {
    Primal& chunk = *remaining.extract(module.find(launch.symbol)).mapped();
    chunk.launch = &launch;
    chunk.launcher = &launcher;
    if (!fused) return reverse_chunk(chunk, shared, sweep);
    fuse_chunk(chunk, shared, sweep);
    return std::vector<std::size_t>();
  };
  FunctionSet chunks;
  for (const Primal& primal : primals) {
    walk(primal.fn.body, [&](const Op& op) {
      if (op.is(Opcode::parallel)) chunks.insert(module.find(op.symbol));
    });
  }
  for (Primal& primal : primals) {
    if (chunks.contains(&primal.fn)) continue;
    remaining.erase(&primal.fn);
    if (&primal.fn != &entry.function()) {
      reverse_callee(primal, shared, sweep);
      continue;
    }
    entry.reverse(primal, shared, sweep, is_split ? *add_pullback(primal.fn) : primal.fn);
  }
  // The chunks that no reverse sweep reached.
  for (const Primal& primal : primals) {
    if (remaining.contains(&primal.fn)) reverse_callee(primal, shared, sweep);
  }
  pair_checkpoints(module, shared);
}

void order(Module& module, const Request& request, const EntryActivity& leaves) {
  if (needs_order(module, request.boundary)) {
    separate_chunks(module);
    const Effects effects(module, request.boundary);
    order_tasks(module, effects,
                {module, effects.origins, *request.boundary.entries.front(), leaves},
                request.signature.mode != Mode::forward);
  }
}

Boundary transform(Module& module, const Request& request, const EntryActivity& leaves) {
  const Effects effects(module, request.boundary);
  const ActivityAnalysis activity(module, effects.origins, *request.boundary.entries.front(),
                                  leaves);
  Entry entry(module, request, leaves, activity);
  if (request.signature.mode != Mode::forward) {
    reverse_module(module, request, effects, activity, entry);
    return entry.boundary();
  }
  const ForwardSweep sweep(module, activity, Tangents::with);
  for (const auto& fn : module.functions) {
    Derivatives tangents(*fn);
    if (fn.get() != &entry.function() && !fn->is_passive) sweep.run_on_callee(*fn, tangents);
  }
  entry.forward(sweep);
  return entry.boundary();
}

}  // namespace

Boundary differentiate(Module& module, const Request& request) {
  const EntryActivity leaves = activity_of_leaves(request);
  choose_rules(module, request.boundary, leaves, request.signature.mode);
  protect_residuals(module, request.boundary, request.signature.mode);
  order(module, request, leaves);
  if (request.signature.mode != Mode::forward) {
    outline_checkpoints(module, request, leaves,
                        [&](Module& copy, const Request& same) { transform(copy, same, leaves); });
  }
  Boundary boundary = transform(module, request, leaves);
  finish_rules(module);
  return boundary;
}

}  // namespace adjoin::ad
