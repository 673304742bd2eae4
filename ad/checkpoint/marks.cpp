// The flags that say which loops and calls are checkpointed.
#include <algorithm>
#include <set>

#include "ad/checkpoint/checkpoint.h"
#include "ad/nested.h"
#include "ir/segment.h"

namespace adjoin::ad {

using namespace ir;

namespace {

void flag_loops(Region& region, Op* loop) {
  const auto marks = std::erase_if(region.ops, [](Op* op) { return op->is(Opcode::checkpoint); });
  if (marks > 0 && loop != nullptr) loop->flags.add(Flag::checkpointed);
  for (Op* op : region.ops) {
    for (Region& inner : op->regions) flag_loops(inner, is_loop(op->code) ? op : loop);
  }
}

}  // namespace

void flag_checkpointed_loops(Function& fn) { flag_loops(fn.body, nullptr); }

void refuse_inner_checkpoints(Function& fn) {
  bool refuses = false;
  walk(fn.body, [&](Op& op) {
    if (!is_checkpointed_call(op)) return;
    if (op.has(Flag::automatic) || op.has(Flag::reverse)) return forget_checkpointing(op);
    refuses = true;
  });
  if (!refuses) return;
  refuse_all(fn, is_checkpointed_call,
             "cannot checkpoint this loop, because its gradient is itself differentiated in "
             "reverse mode. Take the outer derivative in forward mode, as hvp and hessian do, or "
             "leave the loop unmarked");
}

void pair_checkpoints(Module& module, const ReverseModule& shared) {
  std::set<std::string> pullbacks;
  for (const std::string& segment : find_segments(module)) {
    const auto found = shared.pullbacks.find(segment);
    if (found != shared.pullbacks.end()) pullbacks.insert(found->second->name);
  }
  for (const auto& fn : module.functions) {
    walk(fn->body, [&](Op& op) {
      if (is_checkpointed_call(op) && !shared.pullbacks.contains(op.symbol)) {
        forget_checkpointing(op);
      } else if (op.is(Opcode::call) && pullbacks.contains(op.symbol)) {
        op.flags.add(Flag::checkpointed);
        op.flags.add(Flag::reverse);
      }
    });
  }
}

}  // namespace adjoin::ad
