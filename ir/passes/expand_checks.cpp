#include <string>

#include "ir/passes/lower.h"
#include "ir/rewrite.h"

namespace adjoin::ir {
namespace {

void refuse(Builder& b, Value* condition, std::int64_t code, const std::string& message,
            const Values& quoted = {}) {
  b.check(b.unary(Opcode::not_, condition), code, message, quoted);
}

Value* within(Builder& b, Value* index, Value* size) {
  return b.binary(Opcode::lt, index, size, Flag::unsigned_);
}

std::string out_of_bounds(int axis) {
  return "index {} is out of bounds for axis " + std::to_string(axis) + " with size {}";
}

void check_index(Builder& b, Op& op, int axis, Value*& index) {
  Value* size = b.dim(op.operands.front(), axis);
  Value* written = index;
  if (op.has(Flag::wrap)) index = b.binary(Opcode::wrap, written, size);
  if (op.has(Flag::unchecked)) return;
  b.check(within(b, index, size), failure::bounds, out_of_bounds(axis), {written, size});
}

void check_slice(Builder& b, const Op& op) {
  const auto axis = static_cast<int>(op.number);
  Value* size = b.dim(op.operands[0], axis);
  Value* start = op.operands[1];
  Value* count = op.operands[2];
  Value* step = op.operands[3];
  b.check(within(b, count, b.integer(max_size + 1)), failure::size,
          "a slice cannot have {} elements", {count});
  Value* empty = b.binary(Opcode::eq, count, b.integer(0));
  b.check(b.binary(Opcode::or_, empty, within(b, start, size)), failure::bounds,
          out_of_bounds(axis), {start, size});
  Value* steps = b.sub(count, b.integer(1));
  Value* last = b.add(start, b.mul(steps, step));
  Value* reachable = b.unary(Opcode::not_, b.binary(Opcode::mul_overflows, steps, step));
  Value* ends_inside = b.binary(Opcode::and_, reachable, within(b, last, size));
  b.check(b.binary(Opcode::or_, empty, ends_inside), failure::bounds, out_of_bounds(axis),
          {last, size});
}

void check_arithmetic(Builder& b, Op& op) {
  Function& fn = b.function();
  Value* x = op.operands.front();
  Value* y = op.operands.back();
  const Type& type = x->type;
  const auto is = [&](Value* value, std::int64_t number) {
    return b.binary(Opcode::eq, value, fn.integer(number, type));
  };
  const auto least = static_cast<std::int64_t>(std::uint64_t{1} << (type.bits() - 1));
  Value* overflows = nullptr;
  if (op.is(Opcode::neg)) {
    overflows = b.binary(Opcode::sub_overflows, fn.zero(type), x);
  } else if (op.code <= Opcode::mul) {
    overflows = b.binary(overflow_test(op.code), x, y);
    op.flags.add(Flag::exact);
  } else {
    refuse(b, is(y, 0), failure::division, "integer division or modulo by zero");
    if ((op.is(Opcode::div) || op.is(Opcode::floordiv)) && !op.has(Flag::unsigned_)) {
      overflows = b.binary(Opcode::and_, is(x, least), is(y, -1));
    }
  }
  if (overflows != nullptr) refuse(b, overflows, failure::overflow, "integer overflow");
  op.flags.remove(Flag::checked);
}

void check_cast(Builder& b, const Op& op) {
  const Type& to = op.result()->type;
  Value* source = op.operands.front();
  if (!to.is(TypeKind::object) || source->type == to) return;
  Op* matches = b.op(Opcode::isa, {source}, {TypeKind::boolean});
  matches->symbol = to.layout();
  b.check(b.binary(Opcode::or_, matches->result(), b.unary(Opcode::is_null, source)), failure::cast,
          "the object is not a " + to.layout());
}

// Emits the checks of an operation that takes `.unchecked`; or says that it does not.
bool check_access(Builder& b, Op& op) {
  const bool is_checked = !op.has(Flag::unchecked);
  Opcode like = op.code;
  if (is_atomic(op.code) || (is_lock(op.code) && !op.has(Flag::host))) {
    like = op.operands.front()->type.is_pointer() ? Opcode::get : Opcode::load;
  }
  switch (like) {
    case Opcode::load:
    case Opcode::store:
    case Opcode::accumulate:
      for (int axis = 0; axis < op.operands.front()->type.rank(); ++axis) {
        check_index(b, op, axis, op.operands[axis + 1]);
      }
      if (is_checked && op.indices().empty()) break;  // With no axis, only `zero` has no element.
      return true;
    case Opcode::pick:
      check_index(b, op, static_cast<int>(op.number), op.operands[1]);
      return true;
    case Opcode::slice:
      if (is_checked) check_slice(b, op);
      return true;
    case Opcode::reshape:
      if (is_checked) {
        b.check(b.can_reshape(op.operands, op.result()->type), failure::size,
                "the array has no view of that shape");
      }
      return true;
    case Opcode::cast:
      if (is_checked) check_cast(b, op);
      return true;
    case Opcode::project:
      if (is_checked) {
        Value* tag = b.op(Opcode::tag, op.operands, {TypeKind::i64})->result();
        b.check(b.binary(Opcode::eq, tag, b.integer(op.number)), failure::cast,
                "the union does not hold a " + op.result()->type.text());
      }
      return true;
    case Opcode::get:
    case Opcode::set:
    case Opcode::elements:
      break;
    default:
      return false;
  }
  if (is_checked) {
    refuse(b, b.unary(Opcode::is_null, op.operands.front()), failure::null, "null reference");
  }
  return true;
}

}  // namespace

void expand_checks(Function& fn) {
  rebuild_all(fn, fn.body, [&](Op& op, Builder& b) {
    if (op.has(Flag::checked)) check_arithmetic(b, op);
    if (op.is(Opcode::alloc) || op.is(Opcode::new_)) {
      op.flags.remove(Flag::scoped);  // Only an analysis of the final code may say so.
      for (Value* size : op.operands) {
        b.check(within(b, size, b.integer(max_size + 1)), failure::size,
                "an array cannot have {} elements along an axis", {size});
      }
    }
    if (check_access(b, op)) {
      op.flags.remove(Flag::wrap);
      op.flags.add(Flag::unchecked);
    }
    b.append(&op);
  });
}

}  // namespace adjoin::ir
