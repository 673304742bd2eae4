#include "ad/atomics.h"

#include "ir/analysis/origins.h"

namespace adjoin::ad {

using namespace ir;

namespace {

Value* emit(const ShadowCell& cell, Opcode code, Value* operand, Builder& b) {
  const Type& type = moved_value(cell.atomic)->type;
  Op* op = b.op(code, cell.address, {type}, Flag::relaxed);
  op->flags.add(Flag::unchecked);
  op->symbol = cell.atomic.symbol;
  op->leaf = cell.atomic.leaf;
  if (operand != nullptr) op->operands.push_back(operand);
  if (code == Opcode::atomic_add) b.function().make_result(op, type);
  return op->result();
}

// Exchanges if the primal was written, and otherwise does `instead`.
template <class Instead>
Value* exchange_or(const ShadowCell& cell, Value* operand, Builder& b, const Instead& instead) {
  if (cell.atomic.is(Opcode::atomic_load)) return instead(b);
  if (cell.swapped == nullptr) return emit(cell, Opcode::atomic_exchange, operand, b);
  Op* branch = b.make_if(cell.swapped, {operand->type});
  Builder written = b.in(branch->regions[0]);
  Builder unchanged = b.in(branch->regions[1]);
  branch->regions[0].yields = {emit(cell, Opcode::atomic_exchange, operand, written)};
  branch->regions[1].yields = {instead(unchanged)};
  return branch->result();
}

}  // namespace

Value* emit_forward(const ShadowCell& cell, Value* derivative, Builder& b) {
  if (cell.atomic.is(Opcode::atomic_add)) return emit(cell, Opcode::atomic_add, derivative, b);
  return exchange_or(cell, derivative, b,
                     [&](Builder& at) { return emit(cell, Opcode::atomic_load, nullptr, at); });
}

Value* emit_reverse(const ShadowCell& cell, Value* adjoint, Builder& b) {
  Value* zero = b.function().zero(moved_value(cell.atomic)->type);
  if (cell.atomic.is(Opcode::atomic_add)) {
    return emit(cell, adjoint != nullptr ? Opcode::atomic_add : Opcode::atomic_load, adjoint, b);
  }
  return exchange_or(cell, adjoint != nullptr ? adjoint : zero, b, [&](Builder& at) {
    if (adjoint != nullptr) add_atomically(cell, adjoint, at);
    return zero;
  });
}

void add_atomically(const ShadowCell& cell, Value* term, Builder& b) {
  emit(cell, Opcode::atomic_add, term, b);
}

}  // namespace adjoin::ad
