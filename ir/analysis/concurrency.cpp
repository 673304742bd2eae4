#include "ir/analysis/concurrency.h"

#include <algorithm>
#include <map>

namespace adjoin::ir {

FunctionSet that_reach(const Module& module, const std::function<bool(const Op&)>& wanted) {
  std::map<const Function*, std::vector<const Function*>> callers;
  FunctionSet found;
  for (const auto& fn : module.functions) {
    walk(fn->body, [&](const Op& op) {
      if (has_callee(op.code)) callers[module.find(op.symbol)].push_back(fn.get());
      if (wanted(op)) found.insert(fn.get());
    });
  }
  for (std::vector pending(found.begin(), found.end()); !pending.empty();) {
    const Function* callee = pending.back();
    pending.pop_back();
    for (const Function* caller : callers[callee]) {
      if (found.insert(caller).second) pending.push_back(caller);
    }
  }
  return found;
}

FunctionSet with_callees(const Module& module, FunctionSet functions) {
  for (std::vector pending(functions.begin(), functions.end()); !pending.empty();) {
    const Function* caller = pending.back();
    pending.pop_back();
    walk(caller->body, [&](const Op& op) {
      const Function* callee = has_callee(op.code) ? module.find(op.symbol) : nullptr;
      if (callee != nullptr && functions.insert(callee).second) pending.push_back(callee);
    });
  }
  return functions;
}

FunctionSet launched_functions(const Module& module) {
  FunctionSet launched;
  for (const auto& fn : module.functions) {
    walk(fn->body, [&](const Op& op) {
      if (is_launch(op.code)) launched.insert(module.find(op.symbol));
    });
  }
  return launched;
}

bool acquires(const Op& op) {
  if (!is_atomic(op.code)) return op.is(Opcode::lock) || op.is(Opcode::trylock);
  if (op.is(Opcode::atomic_store) || op.has(Flag::relaxed)) return false;
  return op.has(Flag::acquire) || !op.has(Flag::release);
}

bool releases(const Op& op) {
  if (!is_atomic(op.code)) return op.is(Opcode::unlock) || op.is(Opcode::unlock_all);
  if (op.is(Opcode::atomic_load) || op.has(Flag::relaxed)) return false;
  return op.has(Flag::release) || !op.has(Flag::acquire);
}

bool takes_turns(const Op& op) {
  return op.is(Opcode::spawn) || op.is(Opcode::wait) || op.is(Opcode::cut);
}

bool may_wait(const Op& op) {
  return takes_turns(op) || is_lock(op.code) || op.is(Opcode::dynamic) || op.is(Opcode::host);
}

Concurrency::Concurrency(const Module& module, const Origins& origins, const Boundary& boundary)
    : origins_(origins),
      is_shared_(origins.roots().size()),
      is_unstructured_(boundary.is_shared),
      has_unseen_tasks_(boundary.is_shared) {
  FunctionSet starts;
  Roots given;
  for (const auto& fn : module.functions) {
    walk(fn->body, [&](const Op& op) {
      if (!is_launch(op.code)) return;
      is_unstructured_ |= op.is(Opcode::spawn);
      starts.insert(module.find(op.symbol));
      for (const Value* operand : op.operands) {
        given.insert(given.end(), origins.of(operand).begin(), origins.of(operand).end());
      }
    });
  }
  if (is_unstructured_) starts.insert(boundary.entries.begin(), boundary.entries.end());
  if (starts.empty()) return;
  concurrent_ = with_callees(module, std::move(starts));
  given.push_back(world);
  origins.mark_reachable(given, is_shared_);
  find_views(module, boundary);
}

void Concurrency::find_views(const Module& module, const Boundary& boundary) {
  // What an argument holds may be many views of one buffer.
  for (const Root& root : origins_.roots()) {
    views_.push_back(root.allocation != nullptr ? Views::whole : Views::parts);
  }
  for (const Value* parameter : boundary.entries.front()->body.arguments) {
    for (const RootId root : origins_.of(parameter)) views_[root] = Views::whole;
  }
  views_[world] = Views::repeating;
  for (const auto& fn : module.functions) {
    walk(fn->body, [&](const Op& op) {
      const bool selects = op.code >= Opcode::pick && op.code <= Opcode::transpose;
      if (!selects && !op.is(Opcode::reshape)) return;
      const Value* step = op.operands.back();
      const bool repeats = op.is(Opcode::slice) && (!step->is_constant() || step->is_constant(0));
      for (const RootId root : origins_.of(op.result())) {
        views_[root] = std::max(views_[root], repeats ? Views::repeating : Views::parts);
      }
    });
  }
}

bool Concurrency::are_aligned(std::span<const Op* const> accesses) const {
  const Value* first = accesses.front()->operands.front();
  const bool is_one_array =
      std::ranges::all_of(accesses, [&](const Op* op) { return op->operands.front() == first; });
  return std::ranges::all_of(accesses, [&](const Op* op) {
    const Value* array = op->operands.front();
    return op->indices().size() == accesses.front()->indices().size() &&
           std::ranges::all_of(origins_.of(array), [&](RootId root) {
             return views_[root] <= (is_one_array ? Views::parts : Views::whole);
           });
  });
}

bool Concurrency::is_shared(const Value* reference) const {
  return std::ranges::any_of(origins_.of(reference), [&](RootId root) { return is_shared_[root]; });
}

}  // namespace adjoin::ir
