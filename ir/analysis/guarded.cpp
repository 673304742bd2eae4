// Counts the sections that are open, in the order of the text. A release in a branch or a loop may
// not be reached, so it counts only there.
#include "ir/analysis/guarded.h"

#include <algorithm>

#include "ir/analysis/concurrency.h"
#include "ir/analysis/uses.h"

namespace adjoin::ir {
namespace {

struct Scan {
  int run(const Region& region, int open) const {
    for (const Op* op : region.ops) {
      if (open > 0) visit(*op);
      if (releases(*op)) open = std::max(open - 1, 0);
      if (opens(*op)) ++open;
      const int before = open;
      for (const Region& inner : op->regions) {
        const int after = run(inner, before);
        if (!inner.ends_in_exit()) open = std::max(open, after);
      }
    }
    return open;
  }

  // An atomic whose result is ignored learns nothing from another thread.
  [[nodiscard]] bool opens(const Op& op) const {
    if (op.is(Opcode::call)) return return_holding.contains(module.find(op.symbol));
    const auto is_used = [&](const Value* result) { return !uses[result].empty(); };
    return acquires(op) && (is_lock(op.code) || std::ranges::any_of(op.results, is_used));
  }

  const Module& module;
  const FunctionSet& return_holding;
  const std::function<void(const Op&)>& visit;
  ValueMap<std::vector<Use>> uses;
};

}  // namespace

void for_each_guarded(const Module& module, const std::function<void(const Op&)>& visit) {
  const FunctionSet acquirers = that_reach(module, acquires);
  FunctionSet return_holding;
  for (bool has_grown = true; std::exchange(has_grown, false);) {
    for (const auto& fn : module.functions) {
      if (!acquirers.contains(fn.get())) continue;
      const Scan scan{module, return_holding, visit, find_uses(*fn, Doomed::counted)};
      if (scan.run(fn->body, 0) > 0) has_grown |= return_holding.insert(fn.get()).second;
    }
  }
}

}  // namespace adjoin::ir
