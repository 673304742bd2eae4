#include <unordered_set>

#include "ir/analysis/movable_sums.h"
#include "ir/passes/vectorise.h"
#include "ir/rewrite.h"

namespace adjoin::ir {
namespace {

void sink_from(Op& loop, Builder& b) {
  const LoopFacts facts(loop);
  Function& fn = b.function();
  std::vector<Op*> sunk;
  const std::unordered_set<const Op*> unconditional(loop.body().ops.begin(), loop.body().ops.end());
  if (facts.always_ends) {
    rebuild_all(fn, loop.body(), [&](Op& op, Builder& inside) {
      const auto varies = [&](const Value* value) { return facts.defined.contains(value); };
      if (!is_movable_sum(op) || std::any_of(op.operands.begin(), op.operands.end() - 1, varies)) {
        return inside.append(&op);
      }
      Value* term = op.operands.back();
      Value* sum = op.operands.back() = b.var(fn.zero(term->type));
      inside.write(sum, inside.binary(Opcode::add, inside.read(sum), term, Flag::reassoc));
      sunk.push_back(&op);
    });
  }
  b.append(&loop);
  for (Op* op : sunk) {
    Value* sum = op->operands.back() = b.read(op->operands.back());
    op->flags.remove(Flag::reassoc);
    // If the loop added nothing, the element may not exist.
    Value* exists = unconditional.contains(op) ? b.binary(Opcode::lt, loop.low(), loop.high())
                                               : b.binary(Opcode::ne, sum, fn.zero(sum->type));
    b.when(exists, [&](Builder& some) { some.append(op); });
  }
}

}  // namespace

void sink_accumulates(Function& fn) {
  rebuild_all(fn, fn.body, [&](Op& op, Builder& b) {
    if (!is_innermost_for(op)) return b.append(&op);
    sink_from(op, b);
  });
}

}  // namespace adjoin::ir
