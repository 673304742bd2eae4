#include "ad/partials.h"

#include "ir/rewrite.h"

namespace adjoin::ad {

Partials::Partials(ir::Function& fn, const ActivityAnalysis& activity) {
  rebuild_all(fn, fn.body, [&](ir::Op& op, ir::Builder& b) {
    b.append(&op);
    if (op.effect() != ir::Effect::none || !activity.is_active(op.result())) return;
    for (std::size_t k = 0; k < op.operands.size(); ++k) {
      if (rules::has_partial(op, k) && activity.is_active(op.operands[k])) {
        partials_[&op][k] = rules::emit_partial(b, op, k);
      }
    }
  });
}

}  // namespace adjoin::ad
