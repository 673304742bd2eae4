#include <bit>
#include <limits>

#include "ir/passes/vectorise.h"
#include "ir/rewrite.h"

namespace adjoin::ir {
namespace {

// No index was proved in bounds by such a test, so it is safe to run on after it has failed.
bool tests_floats(const Value* condition, int depth = 0) {
  const Op* op = condition->kind == ValueKind::result ? condition->op : nullptr;
  if (op == nullptr || depth > 4) return false;
  if (is_comparison(op->code)) return op->operands.front()->type.is_float();
  return op->code >= Opcode::and_ && op->code <= Opcode::not_ &&
         std::ranges::all_of(op->operands,
                             [&](const Value* part) { return tests_floats(part, depth + 1); });
}

// The loop's checks, or none if anything else in it keeps it from vectorising.
std::vector<Op*> deferrable_checks(const Op& loop) {
  std::vector<Op*> checks;
  bool is_plain = !loop.has(Flag::cold) && !loop.has(Flag::down);
  walk(loop.body(), [&](Op& op) {
    if (op.is(Opcode::check) && op.operands.size() == 1 && tests_floats(op.operands.front())) {
      checks.push_back(&op);
    } else {
      is_plain &= op.effect() <= Effect::writes || op.effect() == Effect::nested;
    }
  });
  return is_plain ? checks : std::vector<Op*>();
}

void defer_one(Op& loop, Op& check, Builder& b) {
  Value* failed = b.var(b.function().boolean(false));
  rebuild_all(b.function(), loop.body(), [&](Op& op, Builder& inside) {
    if (&op != &check) return inside.append(&op);
    Value* fails = inside.unary(Opcode::not_, check.operands.front());
    inside.write(failed, inside.binary(Opcode::or_, inside.read(failed), fails));
  });
  b.append(&loop);
  check.operands.front() = b.unary(Opcode::not_, b.read(failed));
  b.append(&check);
}

// The first failure has the least stamp: its iteration, and then its place in the body.
void defer_several(Op& loop, const std::vector<Op*>& checks, Builder& b) {
  const auto period = static_cast<std::int64_t>(std::bit_ceil(checks.size() + 1));
  Value* never = b.integer(std::numeric_limits<std::int64_t>::max());
  Value* first = b.var(never);
  std::int64_t place = 0;
  rebuild_all(b.function(), loop.body(), [&](Op& op, Builder& inside) {
    if (!op.is(Opcode::check)) return inside.append(&op);
    Value* start = inside.mul(inside.sub(loop.index(), loop.low()), b.integer(period));
    Value* stamp = inside.select(op.operands.front(), never, inside.add(start, b.integer(place++)));
    inside.write(first, inside.binary(Opcode::min, inside.read(first), stamp));
  });
  b.append(&loop);
  Value* guilty = b.binary(Opcode::and_, b.read(first), b.integer(period - 1));
  place = 0;
  for (Op* check : checks) {
    check->operands.front() = b.binary(Opcode::ne, guilty, b.integer(place++));
    b.append(check);
  }
}

}  // namespace

void defer_checks(Function& fn) {
  rebuild_all(fn, fn.body, [&](Op& op, Builder& b) {
    const std::vector<Op*> checks =
        is_innermost_for(op) ? deferrable_checks(op) : std::vector<Op*>();
    if (checks.empty()) return b.append(&op);
    if (checks.size() == 1) return defer_one(op, *checks.front(), b);
    defer_several(op, checks, b);
  });
}

}  // namespace adjoin::ir
