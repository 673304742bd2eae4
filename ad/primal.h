// What reverse mode knows about one function, as it was before anything was added to it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "ad/activity.h"
#include "ir/analysis/effects.h"
#include "ir/analysis/linear.h"
#include "ir/analysis/uses.h"

namespace adjoin::ad {

// When a function's reverse sweep runs, and so what can happen to memory before it does.
enum class Timing : std::uint8_t {
  at_once,       // the entry of a combined thunk
  after_return,  // the entry of a split thunk: the caller runs in between
  after_callers  // any other function: the rest of the module runs in between
};

struct Primal {
  Primal(ir::Function& function, const ir::Effects& all_effects, const ActivityAnalysis& analysis)
      : fn(function),
        module_effects(all_effects),
        origins(all_effects.origins),
        effects(all_effects.in(function)),
        nesting(effects.nesting),
        activity(analysis),
        uses(find_uses(function, ir::Doomed::ignored)),
        forms(function),
        op_count(function.op_count()) {}

  // Whether the analyses know of it.
  [[nodiscard]] bool is_original(const ir::Op& op) const { return op.id < op_count; }

  // Whether a loop carries a derivative at that position.
  [[nodiscard]] bool carries_active(const ir::Op& loop, std::size_t k) const {
    return activity.is_active(loop.carried(k)) || activity.is_active(loop.results[k]);
  }

  ir::Function& fn;
  const ir::Effects& module_effects;
  const ir::Origins& origins;
  const ir::FunctionEffects& effects;
  const ir::Nesting& nesting;
  const ActivityAnalysis& activity;
  const ir::ValueMap<std::vector<ir::Use>> uses;
  const ir::LinearForms forms;
  const std::size_t op_count;

  // Whether other tasks may be using what this reference points to.
  [[nodiscard]] bool shares(const ir::Value* reference) const {
    const ir::Concurrency& concurrency = module_effects.concurrency;
    return concurrency.runs_beside_others(fn) && concurrency.is_shared(reference);
  }

  // Of a chunk's function or a segment: the one operation that runs it, and where that stands.
  const ir::Op* launch = nullptr;
  const Primal* launcher = nullptr;
  Timing timing = Timing::after_callers;
  // For each root: whether the thunk's caller may write it between the two passes.
  const std::vector<bool>* caller_may_write = nullptr;
};

}  // namespace adjoin::ad
