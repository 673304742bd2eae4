#include "ir/analysis/steps.h"

#include <algorithm>
#include <unordered_set>

namespace adjoin::ir {

std::vector<const Op*> stepping_accesses(const Op& loop) {
  const Region& body = loop.body();
  std::unordered_set<const Value*> inner(body.arguments.begin(), body.arguments.end());
  std::unordered_set<const Value*> steps{loop.index()};
  const auto is_step = [&](const Value* value) { return steps.contains(value); };
  std::vector<const Op*> accesses;
  for (const Op* op : body.ops) {
    inner.insert(op->results.begin(), op->results.end());
    if (op->code >= Opcode::load && op->code <= Opcode::accumulate &&
        !inner.contains(op->operands.front()) && std::ranges::any_of(op->indices(), is_step)) {
      accesses.push_back(op);
    }
    for (std::size_t k = 0; op->code <= Opcode::mul && k < 2; ++k) {
      const Value* other = op->operands[1 - k];
      const bool keeps_moving = op->is(Opcode::mul) ? other->is_constant() && !other->is_constant(0)
                                                    : !inner.contains(other);
      if (is_step(op->operands[k]) && keeps_moving) steps.insert(op->result());
    }
  }
  return accesses;
}

bool is_short(const Op& loop) {
  if (loop.low()->is_constant(0) && loop.high()->defined_by(Opcode::dim) != nullptr) return true;
  if (!stepping_accesses(loop).empty()) return true;
  return loop.low()->is_constant() && loop.high()->is_constant() &&
         loop.high()->integer <= __int128{loop.low()->integer} + strip_length;
}

}  // namespace adjoin::ir
