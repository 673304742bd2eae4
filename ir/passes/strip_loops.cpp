#include "ir/analysis/steps.h"
#include "ir/passes/vectorise.h"
#include "ir/rewrite.h"

namespace adjoin::ir {
namespace {

void strip(Op& loop, Builder& b) {
  Function& fn = b.function();
  const bool down = loop.has(Flag::down);
  Value*& moving_end = loop.operands[down ? 1 : 0];
  Value*& far_end = loop.operands[down ? 0 : 1];
  Values initial{moving_end};
  initial.insert(initial.end(), loop.operands.begin() + 2, loop.operands.end());
  Op* strips = b.make_while(initial);
  Builder inside = b.in(strips->body());
  strips->results.resize(1);
  hand_over_results(fn, loop, *strips);
  for (std::size_t k = 0; k < loop.results.size(); ++k) {
    loop.initial(k) = strips->carried(k + 1);
    strips->next(k + 1) = loop.results[k];
  }
  moving_end = strips->carried(0);
  Value* more = inside.binary(Opcode::gt, inside.trip_count(loop.low(), loop.high()),
                              fn.integer(strip_length), Flag::unsigned_);
  Value* next = inside.add(moving_end, fn.integer(down ? -strip_length : strip_length));
  far_end = inside.select(more, next, far_end);
  inside.append(&loop);
  strips->next(0) = next;
  strips->body().yields.front() = more;
}

}  // namespace

void strip_loops(Function& fn) {
  rebuild_all(fn, fn.body, [&](Op& op, Builder& b) {
    if (!is_innermost_for(op) || is_short(op)) return b.append(&op);
    strip(op, b);
  });
}

}  // namespace adjoin::ir
