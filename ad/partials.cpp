#include "ad/partials.h"

#include "ir/rewrite.h"

namespace adjoin::ad {
namespace {

// What two partials of an operation have in common would otherwise go on the tape twice.
void append_once(const std::vector<ir::Op*>& ops, ir::Substitution& same, ir::Builder& b) {
  for (ir::Op* op : ops) {
    same.apply(op->operands);
    const ir::Op* first = *std::ranges::find_if(ops, [&](const ir::Op* other) {
      return other->code == op->code && other->operands == op->operands &&
             other->flags == op->flags && other->primitive == op->primitive &&
             other->result()->type == op->result()->type;
    });
    same.replace(op->result(), first->result());
    if (first == op) b.append(op);
  }
}

}  // namespace

Partials::Partials(ir::Function& fn, const ActivityAnalysis& activity) {
  ir::Substitution same;
  rebuild_all(fn, fn.body, [&](ir::Op& op, ir::Builder& b) {
    b.append(&op);
    if (op.effect() != ir::Effect::none || !activity.is_active(op.result())) return;
    std::vector<ir::Op*> emitted;
    ir::Builder aside(fn, emitted, op.location);
    for (std::size_t k = 0; k < op.operands.size(); ++k) {
      if (rules::has_partial(op, k) && activity.is_active(op.operands[k])) {
        partials_[&op][k] = rules::emit_partial(aside, op, k);
      }
    }
    append_once(emitted, same, b);
    for (rules::Partial& partial : partials_[&op]) {
      if (partial.factor != nullptr) partial.factor = same(partial.factor);
      if (partial.gate != nullptr) partial.gate = same(partial.gate);
    }
  });
}

}  // namespace adjoin::ad
