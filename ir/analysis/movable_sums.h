// What a pass has to know to move a sum into memory out of an innermost loop.
#pragma once

#include <unordered_set>

#include "ir/ir.h"

namespace adjoin::ir {

// `reassoc` says that nothing else in its loop sees that memory.
inline bool is_movable_sum(const Op& op) {
  return op.is(Opcode::accumulate) && op.has(Flag::reassoc);
}

// What a loop defines, and whether it always runs to its end.
struct LoopFacts {
  explicit LoopFacts(const Op& loop) {
    defined.insert(loop.body().arguments.begin(), loop.body().arguments.end());
    walk(loop.body(), [&](const Op& op) {
      defined.insert(op.results.begin(), op.results.end());
      always_ends &=
          (op.effect() != Effect::opaque || uses_slot(op.code)) && op.effect() != Effect::exits;
    });
  }

  std::unordered_set<const Value*> defined;
  bool always_ends = true;
};

}  // namespace adjoin::ir
