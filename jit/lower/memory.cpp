// Lowers arrays and objects. Checks are operations of their own by now, so nothing here tests.
#include "gc/heap.h"
#include "jit/lower/operations.h"
#include "jit/lower/scalar.h"

namespace adjoin::jit {
namespace {

using enum ir::Opcode;
using llvm::Value;

// A scalar on the unit axis is stepped over by its type, the form that LLVM's loop passes know
// best.
Value* step_along(Unit& unit, const ir::Type& array, const Parts& parts, int axis, Value* from,
                  Value* index) {
  const ir::Type& element = array.element();
  if (axis == array.unit_axis() && element.is_scalar() && !element.is(ir::TypeKind::boolean)) {
    return unit.builder.CreateInBoundsGEP(unit.scalar_type(element), from, index);
  }
  return unit.builder.CreateInBoundsPtrAdd(
      from, unit.builder.CreateNSWMul(index, parts[part::stride(array, axis)]));
}

Parts elements_of(Unit& unit, const ir::Type& type, Value* object) {
  const ir::ArrayStorage& storage = unit.source.layouts.at(type.layout()).array.value();
  Value* data = unit.at(object, storage.data_offset);
  if (storage.indirect) data = unit.load(unit.builder.getPtrTy(), data, unit.header_memory);
  Parts sizes;
  for (int axis = 0; axis < storage.type.rank(); ++axis) {
    sizes.push_back(unit.load(unit.builder.getInt64Ty(),
                              unit.at(object, storage.shape_offset + (axis * word)),
                              unit.header_memory));
  }
  return dense_array(unit, storage.type, object, data, sizes);
}

Value* has_layout(Unit& unit, Value* object, const ir::Type& type) {
  llvm::Type* pointer = unit.builder.getPtrTy();
  if (!unit.options.host_collector) {
    Value* own = unit.load(pointer, unit.at(object, gc::Heap::type_offset), unit.header_memory);
    return unit.builder.CreateICmpEQ(own, unit.type_info(type));
  }
  llvm::CallInst* own = unit.routine("type_of", pointer, {object});
  own->setOnlyReadsMemory();
  own->addFnAttr(llvm::Attribute::WillReturn);
  return unit.builder.CreateICmpEQ(own, unit.host_type(type));
}

}  // namespace

// The unit axis comes last: the inner loop most likely runs along it, and the rest can be hoisted.
Value* element_address(Unit& unit, const ir::Type& array, const Parts& parts,
                       const Parts& indices) {
  Value* address = parts[part::data];
  const auto step = [&](int axis) {
    address =
        step_along(unit, array, parts, axis, address, indices[static_cast<std::size_t>(axis)]);
  };
  for (int axis = 0; axis < array.rank(); ++axis) {
    if (axis != array.unit_axis()) step(axis);
  }
  if (array.unit_axis() != ir::no_axis) step(array.unit_axis());
  return address;
}

Parts dense_array(Unit& unit, const ir::Type& type, Value* owner, Value* data, const Parts& sizes) {
  Parts parts{owner, data};
  parts.append(sizes);
  parts.append(sizes.size(), nullptr);
  Value* stride = unit.integer(type.element().size());
  for (int step = 0; step < type.rank(); ++step) {
    const int axis = type.unit_axis() == 0 ? step : type.rank() - 1 - step;
    parts[part::stride(type, axis)] = stride;
    stride = unit.builder.CreateMul(stride, parts[part::size(axis)]);
  }
  return parts;
}

void lower_view(Emitter& emitter, const ir::Op& op) {
  llvm::IRBuilder<>& builder = emitter.builder;
  const ir::Type& type = op.operands.front()->type;
  Parts parts = emitter.use(op.operands.front());
  if (op.is(elements)) {
    emitter.define(op.result(), elements_of(emitter.unit, type, parts.front()));
    return;
  }
  const std::size_t size = part::size(op.number);
  const std::size_t stride = part::stride(type, op.number);
  if (op.is(transpose)) {
    std::swap(parts[size], parts[size + 1]);
    std::swap(parts[stride], parts[stride + 1]);
  } else if (op.is(shear)) {
    const int last = type.rank() - 1;
    Value* left = builder.CreateSub(parts[size], parts[part::size(last)]);
    parts[size] = builder.CreateBinaryIntrinsic(
        llvm::Intrinsic::smax, builder.CreateAdd(left, builder.getInt64(1)), builder.getInt64(0));
    Value*& across = parts[part::stride(type, last)];
    across = builder.CreateAdd(across, parts[stride]);
  } else {
    // Not `inbounds`: a view of no elements may start anywhere.
    Value* offset = builder.CreateMul(emitter.scalar(op.operands[1]), parts[stride]);
    parts[part::data] = builder.CreatePtrAdd(parts[part::data], offset);
  }
  if (op.is(pick)) {
    parts.erase(&parts[stride]);
    parts.erase(&parts[size]);
  } else if (op.is(slice)) {
    parts[size] = emitter.scalar(op.operands[2]);
    parts[stride] = builder.CreateMul(parts[stride], emitter.scalar(op.operands[3]));
  }
  emitter.define(op.result(), parts);
}

Cell cell_of(Emitter& emitter, const ir::Op& op) {
  const Parts container = emitter.use(op.operands.front());
  const bool is_field = op.operands.front()->type.is_pointer();
  Value* start = is_field ? container.front()
                          : element_address(emitter.unit, op.operands.front()->type, container,
                                            emitter.use(op.indices()));
  const ir::Leaf leaf = emitter.unit.source.accessed(op);
  return {container[part::owner], start, emitter.unit.at(start, leaf.offset), leaf};
}

void note_store(Emitter& emitter, const Cell& cell, Value* stored) {
  Unit& unit = emitter.unit;
  if (!unit.options.write_barrier || !cell.leaf.type.is_reference()) return;
  unit.routine("write_barrier", unit.builder.getVoidTy(), {emitter.context(), cell.owner, stored});
}

void lower_access(Emitter& emitter, const ir::Op& op) {
  Unit& unit = emitter.unit;
  const Cell cell = cell_of(emitter, op);
  Value* address = cell.address;
  llvm::MDNode* memory = unit.program_memory(op.alias_class);
  if (op.is(load) || op.is(get)) {
    emitter.define(op.result(), unit.load_leaf(cell.leaf.type, address, memory));
    return;
  }
  Parts value = emitter.use(op.operands.back());
  if (op.has(ir::Flag::shared)) return add_shared(emitter, address, value.front());
  if (op.is(accumulate)) {
    Value* old = unit.load(value.front()->getType(), address, memory);
    value.front() = unit.builder.CreateFAddFMF(old, value.front(), float_freedom(unit.options));
  }
  unit.store_leaf(value, address, memory);
  note_store(emitter, cell, value[part::owner]);
}

void lower_watch(Emitter& emitter, const ir::Op& op) {
  const ir::Type& type = op.operands.front()->type;
  const Parts parts = emitter.use(op.operands.front());
  Value* address = type.is_pointer()
                       ? parts.front()
                       : element_address(emitter.unit, type, parts, emitter.use(op.indices()));
  emitter.call_routine(
      "watch", site_of(op),
      {address, emitter.unit.integer(type.is_pointer() ? 1 : type.element().size())});
}

void lower_isa(Emitter& emitter, const ir::Op& op) {
  llvm::IRBuilder<>& builder = emitter.builder;
  Value* object = emitter.scalar(op.operands.front());
  llvm::BasicBlock* before = builder.GetInsertBlock();
  llvm::BasicBlock* test = emitter.add_block();
  llvm::BasicBlock* after = emitter.add_block();
  builder.CreateCondBr(builder.CreateIsNull(object), after, test);
  builder.SetInsertPoint(test);
  Value* matches = has_layout(emitter.unit, object, ir::Type::object(op.symbol));
  builder.CreateBr(after);
  builder.SetInsertPoint(after);
  llvm::PHINode* answer = builder.CreatePHI(builder.getInt1Ty(), 2);
  answer->addIncoming(builder.getFalse(), before);
  answer->addIncoming(matches, test);
  emitter.define(op.result(), {answer});
}

void lower_allocation(Emitter& emitter, const ir::Op& op) {
  Unit& unit = emitter.unit;
  const ir::Type& type = op.result()->type;
  const Parts sizes = emitter.use(op.operands);
  Value* made = emitter.scratch((2 + std::ssize(sizes)) * word);
  Value* shape = unit.at(made, 2 * word);
  unit.store_leaf(sizes, shape);
  emitter.call_routine(
      "allocate", site_of(op),
      {unit.type_info(type), shape, unit.integer(op.has(ir::Flag::zeroed) ? 1 : 0), made});
  Value* owner = unit.load(unit.builder.getPtrTy(), made);
  if (op.is(new_)) {
    emitter.define(op.result(), {owner});
    return;
  }
  Value* data = unit.load(unit.builder.getPtrTy(), unit.at(made, word));
  emitter.define(op.result(), dense_array(unit, type, owner, data, sizes));
}

void lower_private_shadow(Emitter& emitter, const ir::Op& op) {
  Unit& unit = emitter.unit;
  const ir::Type& type = op.result()->type;
  unit.object.makes_private_shadows = true;
  Value* value = emitter.scratch(type.size());
  unit.store_leaf(emitter.use(op.operands.front()), value);
  emitter.call_routine("private_shadow", site_of(op),
                       {type.is(ir::TypeKind::any) ? unit.null() : unit.type_info(type), value});
  emitter.define(op.result(), unit.load_leaf(type, value));
}

}  // namespace adjoin::jit
