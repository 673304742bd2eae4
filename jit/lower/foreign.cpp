// Lowers a call of a C function, and the check of a shadow that a custom rule made.
#include "jit/lower/operations.h"

namespace adjoin::jit {
namespace {

using llvm::Value;

// C sees only a pointer, so the elements must lie as `alloc` would have put them.
Value* dense_data(Emitter& emitter, const ir::Op& op, const ir::Value* array) {
  llvm::IRBuilder<>& builder = emitter.builder;
  const ir::Type& type = array->type;
  const Parts parts = emitter.use(array);
  Value* has_gaps = builder.getFalse();
  Value* is_empty = builder.getFalse();
  Value* step = emitter.unit.integer(type.element().size());
  for (int k = 0; k < type.rank(); ++k) {
    const int axis = type.unit_axis() == 0 ? k : type.rank() - 1 - k;
    Value* size = parts[part::size(axis)];
    Value* matters = builder.CreateICmpSGT(size, emitter.unit.integer(1));
    Value* differs = builder.CreateICmpNE(parts[part::stride(type, axis)], step);
    has_gaps = builder.CreateOr(has_gaps, builder.CreateAnd(matters, differs));
    is_empty = builder.CreateOr(is_empty, builder.CreateIsNull(size));
    step = builder.CreateMul(step, size);
  }
  emitter.rarely(builder.CreateAnd(has_gaps, builder.CreateNot(is_empty)), [&] {
    emitter.fail(
        site_of(op, ADJOIN_UNSUPPORTED,
                "the C function \"" + op.symbol +
                    "\" is given an array whose elements are not contiguous: pass a copy"));
  });
  return parts[part::data];
}

// Gives the result, or null if there is none.
Value* call_foreign(Emitter& emitter, const ir::Op& op) {
  llvm::IRBuilder<>& builder = emitter.builder;
  Parts arguments;
  for (const ir::Value* operand : op.operands) {
    const ir::Type& type = operand->type;
    Value* argument = type.is_scalar() ? emitter.scalar(operand) : dense_data(emitter, op, operand);
    if (type.is_scalar() && type.bits() < 32) {  // as C promotes them
      argument = builder.CreateIntCast(argument, builder.getInt32Ty(), type.is_integer());
    }
    arguments.push_back(argument);
  }
  if (op.results.empty()) {
    emitter.unit.foreign(op.symbol, builder.getVoidTy(), arguments);
    return nullptr;
  }
  const ir::Type& type = op.result()->type;
  if (type.is(ir::TypeKind::boolean)) {
    return builder.CreateIsNotNull(emitter.unit.foreign(op.symbol, builder.getInt8Ty(), arguments));
  }
  return emitter.unit.foreign(op.symbol, emitter.unit.scalar_type(type), arguments);
}

// The replay of a checkpointed loop is told the result instead, and what the arrays then held.
void call_foreign_once(Emitter& emitter, const ir::Op& op) {
  Unit& unit = emitter.unit;
  Value* result = emitter.scratch(2 * word);
  Value* is_known = unit.at(result, word);
  std::vector<std::pair<Value*, Value*>> outputs{
      {result, unit.integer(op.results.empty() ? 0 : op.result()->type.size())}};
  for (const ir::Value* operand : op.operands) {
    if (!operand->type.is(ir::TypeKind::array)) continue;
    Value* bytes = unit.integer(operand->type.element().size());
    for (int axis = 0; axis < operand->type.rank(); ++axis) {
      bytes = unit.builder.CreateMul(bytes, emitter.use(operand)[part::size(axis)]);
    }
    outputs.emplace_back(dense_data(emitter, op, operand), bytes);
  }
  for (const auto& [start, bytes] : outputs) {
    emitter.call_routine("recall", site_of(op), {start, bytes, is_known});
  }
  llvm::BasicBlock* first_time = emitter.add_block();
  llvm::BasicBlock* after = emitter.add_block();
  unit.builder.CreateCondBr(unit.load_leaf(ir::TypeKind::boolean, is_known).front(), after,
                            first_time);
  unit.builder.SetInsertPoint(first_time);
  if (Value* given = call_foreign(emitter, op)) unit.store_leaf({given}, result);
  for (const auto& [start, bytes] : outputs) {
    emitter.call_routine("remember", site_of(op), {start, bytes});
  }
  unit.builder.CreateBr(after);
  unit.builder.SetInsertPoint(after);
  if (!op.results.empty()) emitter.define(op.result(), unit.load_leaf(op.result()->type, result));
}

}  // namespace

void lower_foreign(Emitter& emitter, const ir::Op& op) {
  if (op.has(ir::Flag::checkpointed)) return call_foreign_once(emitter, op);
  if (Value* result = call_foreign(emitter, op)) emitter.define(op.result(), {result});
}

void lower_check_shadow(Emitter& emitter, const ir::Op& op) {
  SiteInfo site = site_of(op);
  site.frame = op.operands.front()->type;
  const std::int64_t size = size_in_words(site.frame) * word;
  Value* primal = emitter.scratch(2 * size);
  Value* shadow = emitter.unit.at(primal, size);
  emitter.unit.store_leaf(emitter.use(op.operands[0]), primal);
  emitter.unit.store_leaf(emitter.use(op.operands[1]), shadow);
  emitter.call_routine("check_shadow", site, {primal, shadow});
}

}  // namespace adjoin::jit
