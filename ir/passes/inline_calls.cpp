#include <algorithm>
#include <map>
#include <set>

#include "ir/clone.h"
#include "ir/passes/optimise.h"
#include "ir/rewrite.h"

namespace adjoin::ir {
namespace {

// In operations. The first bounds the growth for each call; the second, the cost of copying a long
// chain of callees up into one another.
constexpr int small_size = 150;
constexpr int single_call_size = 1500;
constexpr int max_inline_depth = 24;

struct Callee {
  std::vector<Function*> calls;
  int call_sites = 0;
  int size = 0;
  int depth = 0;
  bool launches_chunks = false;  // whose function must keep its one launch
  bool is_open = false;
  bool is_done = false;
  bool is_recursive = false;  // each cycle of calls has one such function
};

int depth_of(const Region& region) {
  int depth = 0;
  for (const Op* op : region.ops) {
    for (const Region& inner : op->regions) depth = std::max(depth, 1 + depth_of(inner));
  }
  return depth;
}

class Inliner {
 public:
  explicit Inliner(Module& module) : module_(module) {
    for (const auto& fn : module.functions) {
      walk(fn->body, [&](const Op& op) {
        if (!has_callee(op.code)) return;
        callees_[fn.get()].launches_chunks |= op.is(Opcode::parallel);
        callees_[fn.get()].calls.push_back(module.find(op.symbol));
        ++callees_[module.find(op.symbol)].call_sites;
      });
    }
  }

  // Depth first, with a stack of its own, since a chain of calls may be long.
  void run(Function* entry) {
    std::vector<Function*> stack{entry};
    while (!stack.empty()) {
      Callee& own = callees_[stack.back()];
      own.is_open = true;
      if (own.calls.empty()) {
        finish(*stack.back(), stack.size() == 1);
        stack.pop_back();
        continue;
      }
      Function* next = own.calls.back();
      own.calls.pop_back();
      Callee& callee = callees_[next];
      if (callee.is_done) continue;
      callee.is_recursive |= callee.is_open;
      if (!callee.is_open) stack.push_back(next);
    }
  }

 private:
  bool should_inline(const Function& fn, bool into_entry) {
    const Callee& callee = callees_[&fn];
    if (!callee.is_done || callee.is_recursive || callee.launches_chunks || fn.never_inline)
      return false;
    // A host's entry is often a wrapper, and only the entry's own loops can fuse their sweeps.
    if (into_entry && callee.call_sites == 1) return true;
    return callee.depth < max_inline_depth &&
           callee.size <= (callee.call_sites == 1 ? single_call_size : small_size);
  }

  LocationId reached_through(LocationId inner, LocationId call) {
    if (inner == 0 || call == 0) return inner == 0 ? call : inner;
    if (const auto found = chains_.find({inner, call}); found != chains_.end())
      return found->second;
    Location location = module_.locations[inner];
    location.inlined_at = reached_through(location.inlined_at, call);
    return chains_[{inner, call}] = module_.add_location(location);
  }

  void finish(Function& fn, bool is_entry) {
    Substitution substitution;
    bool changed = false;
    rebuild_all(fn, fn.body, [&](Op& op, Builder& b) {
      const Function* callee = op.is(Opcode::call) ? module_.find(op.symbol) : nullptr;
      // A flag says how a custom rule's code is to be differentiated, so that call must stay.
      if (callee == nullptr || op.flags != Flags() || !should_inline(*callee, is_entry))
        return b.append(&op);
      Cloner cloner(fn);
      for (std::size_t k = 0; k < op.operands.size(); ++k) {
        cloner.map(callee->body.arguments[k], op.operands[k]);
      }
      // The callee may end in a failure, so it gets a region, which simplifying opens.
      Op* copy = b.make_if(fn.boolean(true), types_of(op.results));
      copy->body().yields = cloner.clone_contents(callee->body, copy->body().ops);
      copy->regions[1].yields = zeros(fn, types_of(op.results));
      walk(copy->body(), [&](Op& inner) {
        inner.location = reached_through(inner.location, op.location);
        const bool is_duplicate = inner.is(Opcode::call) && callees_[callee].call_sites > 1;
        if (is_duplicate) ++callees_[module_.find(inner.symbol)].call_sites;
      });
      substitution.replace(op.results, copy->results);
      changed = true;
    });
    if (changed) {
      substitution.apply(fn.body);
      simplify(fn);
      prove_checks(fn);
      simplify(fn);
    }
    Callee& own = callees_[&fn];
    walk(fn.body, [&](const Op&) { ++own.size; });
    own.depth = depth_of(fn.body);
    own.is_done = true;
  }

  Module& module_;
  std::map<const Function*, Callee> callees_;
  std::map<std::pair<LocationId, LocationId>, LocationId> chains_;
};

}  // namespace

void inline_calls(Module& module, const std::vector<Function*>& entries) {
  Inliner inliner(module);
  for (Function* entry : entries) inliner.run(entry);
  module.keep_reachable(entries);
}

}  // namespace adjoin::ir
