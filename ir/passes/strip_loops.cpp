#include <unordered_set>

#include "ir/passes/vectorise.h"
#include "ir/rewrite.h"

namespace adjoin::ir {
namespace {

constexpr std::int64_t strip_length = std::int64_t{1} << 16;

// Whether each iteration touches an element of its own, so that memory bounds the loop's time.
bool walks_an_array(const Op& loop) {
  std::unordered_set<const Value*> inner(loop.body().arguments.begin(),
                                         loop.body().arguments.end());
  std::unordered_set<const Value*> steps{loop.index()};
  const auto is_step = [&](const Value* value) { return steps.contains(value); };
  for (const Op* op : loop.body().ops) {
    inner.insert(op->results.begin(), op->results.end());
    if (op->code >= Opcode::load && op->code <= Opcode::accumulate &&
        std::ranges::any_of(op->indices(), is_step)) {
      return true;
    }
    for (std::size_t k = 0; op->code <= Opcode::mul && k < 2; ++k) {
      const Value* other = op->operands[1 - k];
      const bool is_fixed = op->is(Opcode::mul) ? other->is_constant() : !inner.contains(other);
      if (is_step(op->operands[k]) && is_fixed) steps.insert(op->result());
    }
  }
  return false;
}

bool is_short(const Op& loop) {
  if (loop.low()->is_constant(0) && loop.high()->defined_by(Opcode::dim) != nullptr) return true;
  return loop.low()->is_constant() && loop.high()->is_constant() &&
         loop.high()->integer <= __int128{loop.low()->integer} + strip_length;
}

// `loop` keeps its results' identity, by handing them to the `while` around it.
void strip(Op& loop, Builder& b) {
  Function& fn = b.function();
  const bool down = loop.has(Flag::down);
  Value*& moving_end = loop.operands[down ? 1 : 0];
  Value*& far_end = loop.operands[down ? 0 : 1];
  Values initial{moving_end};
  initial.insert(initial.end(), loop.operands.begin() + 2, loop.operands.end());
  Op* strips = b.make_while(initial);
  Builder inside = b.in(strips->body());
  for (std::size_t k = 0; k < loop.results.size(); ++k) {
    std::swap(loop.results[k], strips->results[k + 1]);
    loop.results[k]->op = &loop;
    strips->results[k + 1]->op = strips;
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
    if (!is_innermost_for(op) || is_short(op) || walks_an_array(op)) return b.append(&op);
    strip(op, b);
  });
}

}  // namespace adjoin::ir
