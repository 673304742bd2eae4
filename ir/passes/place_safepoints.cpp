#include "ir/passes/finish.h"
#include "ir/rewrite.h"

namespace adjoin::ir {
namespace {

// A region has one safepoint, at its end, for the innermost loops in it and for `work`.
void visit(Function& fn, Region& region, Value* work, LocationId location) {
  rebuild(fn, region, [&](Op& op, Builder& b) {
    if (is_innermost_for(op)) {
      Value* count = b.trip_count(op.low(), op.high());
      work = work == nullptr ? count : b.add(work, count);
      location = op.location;
    } else {
      for (Region& inner : op.regions) {
        visit(fn, inner, is_loop(op.code) ? fn.integer(1) : nullptr, op.location);
      }
    }
    b.append(&op);
  });
  if (work != nullptr && !region.ends_in_exit()) {
    Builder(fn, region.ops, location).op(Opcode::safepoint, {work});
  }
}

}  // namespace

void place_safepoints(Function& fn) {
  bool calls = false;
  walk(fn.body, [&](const Op& op) { calls |= has_callee(op.code) || op.is(Opcode::dynamic); });
  // A kernel counts its own work, of which there can be too much to wait for the end of a loop.
  rebuild_all(fn, fn.body, [&](Op& op, Builder& b) {
    b.append(&op);
    if (op.is(Opcode::kernel)) b.op(Opcode::safepoint, {fn.integer(1)});
  });
  visit(fn, fn.body, calls ? fn.integer(1) : nullptr, fn.location);
}

}  // namespace adjoin::ir
