#include <algorithm>

#include "ir/passes/lower.h"
#include "ir/rewrite.h"

namespace adjoin::ir {
namespace {

bool can_allocate(const Type& type) {
  return type.is(TypeKind::array) && type.element().is_float() && type.rank() > 0 &&
         (type.unit_axis() <= 0 || type.unit_axis() == type.rank() - 1);
}

Value* allocate_like(Builder& b, Value* array) {
  const Type& type = array->type;
  const Type dense = type.unit_axis() == no_axis ? dense_array(type.element(), type.rank()) : type;
  Value* made = b.op(Opcode::alloc, b.shape(array), {dense}, Flag::zeroed)->result();
  return dense == type ? made : b.op(Opcode::cast, {made}, {type}, Flag::unchecked)->result();
}

bool is_kept(const Type& type) {
  const Type& held = type.is(TypeKind::array) ? type.element() : type;
  return held.is_scalar() && !held.is_float();
}

}  // namespace

void expand_zeros(Function& fn) {
  Substitution substitution;
  rebuild_all(fn, fn.body, [&](Op& op, Builder& b) {
    if (!op.is(Opcode::make_zero)) return b.append(&op);
    const Values results = std::exchange(op.results, {});
    for (std::size_t k = 0; Value* primal : std::exchange(op.operands, {})) {
      Value* result = results[k++];
      if (primal->type.is_reference() && !is_kept(primal->type)) {
        op.operands.push_back(primal);
        op.results.push_back(result);
      } else {
        substitution.replace(result, primal->type.is_float() ? fn.zero(primal->type) : primal);
      }
    }
    if (op.operands.size() == 1 && can_allocate(op.result()->type)) {
      substitution.replace(op.result(), allocate_like(b, op.operands.front()));
    } else if (!op.operands.empty()) {
      b.append(&op);
    }
  });
  substitution.apply(fn.body);
}

}  // namespace adjoin::ir
