#include "ad/tape_tangents.h"

#include <utility>

#include "ad/forward.h"

namespace adjoin::ad {

using namespace ir;

TapeTangents::TapeTangents(const Module& module, std::function<bool(const Value*)> has_derivative)
    : has_derivative_(std::move(has_derivative)) {
  for (const auto& fn : module.functions) {
    walk(fn->body, [&](const Op& op) {
      if (!uses_slot(op.code)) return;
      std::set<std::size_t>& positions = positions_[op.number];
      for (std::size_t k = 0; k < op.results.size(); ++k) {
        if (has_derivative_(op.results[k])) positions.insert(k);
      }
    });
  }
}

bool TapeTangents::derive(Op& op, Derivatives& derivatives, Builder& b) const {
  if (!uses_slot(op.code)) return false;
  const std::set<std::size_t>& positions = positions_.at(op.number);
  op.number *= 2;
  if (!op.is(Opcode::take)) b.append(&op);
  for (const std::size_t k : positions) {
    if (op.is(Opcode::push)) {
      op.operands.push_back(derivatives(op.operands[1 + k]));
    } else if (op.is(Opcode::pop)) {
      Value* derivative = b.function().make_result(&op, op.results[k]->type);
      derivatives.set(op.results[k], derivative);
    } else {
      Op* shadow = b.copy(op, op.operands);
      ++shadow->number;
      derivatives.set(op.result(), shadow->result());
      if (op.is(Opcode::take)) continue;
      shadow->flags.add(Flag::derived);
      // Then nothing fills it, but the `take` serves another copy of the code, too.
      if (!has_derivative_(op.result())) shadow->flags.add(Flag::zeroed);
    }
  }
  if (op.is(Opcode::take)) b.append(&op);
  return true;
}

}  // namespace adjoin::ad
