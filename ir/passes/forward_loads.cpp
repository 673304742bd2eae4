#include "ir/passes/optimise.h"
#include "ir/rewrite.h"
#include "ir/scoped_table.h"

namespace adjoin::ir {
namespace {

class Forwarding {
 public:
  Forwarding(Function& fn, const FunctionEffects& effects) : fn_(fn), effects_(effects) {}

  void visit(Region& region) {
    const std::size_t mark = latest_.mark();
    rebuild(fn_, region, [&](Op& op, Builder& b) {
      substitution_.apply(op.operands);
      for (Region& inner : op.regions) visit(inner);
      if (!is_access(op) || op.is(Opcode::accumulate) || effects_.nesting.is_doomed(op)) {
        return b.append(&op);
      }
      const bool loads = op.effect() == Effect::reads;
      const OpKey address{.number = op.leaf,
                          .symbol = op.symbol,
                          .operands = {op.operands.begin(), op.operands.end() - (loads ? 0 : 1)}};
      const Op* earlier = loads ? latest_.find(address) : nullptr;
      if (earlier != nullptr && !effects_.is_written(op, effects_.between(*earlier, op))) {
        return substitution_.replace(op.result(), moved_value(*earlier));
      }
      latest_.set(address, &op);
      b.append(&op);
    });
    substitution_.apply(region.yields);
    latest_.forget_since(mark);
  }

 private:
  Function& fn_;
  const FunctionEffects& effects_;
  ScopedTable latest_;
  Substitution substitution_;
};

}  // namespace

void forward_loads(Function& fn, const Effects& effects) {
  Forwarding(fn, effects.in(fn)).visit(fn.body);
}

}  // namespace adjoin::ir
