#include "jit/lower/group.h"

#include <llvm/Analysis/VectorUtils.h>

#include "jit/lower/operations.h"
#include "jit/lower/scalar.h"
#include "jit/machine.h"

namespace adjoin::jit {
namespace {

using enum ir::Opcode;
using ir::Spread;
using llvm::Value;

unsigned size_of(const ir::LoopPlans::Plan& plan) {
  if (plan.arrangement == ir::Arrangement::jammed) return plan.copies;
  return ir::vectors_in_lockstep * static_cast<unsigned>(Machine::host().vector_bits) / 64;
}

llvm::Align alignment_of(const llvm::Type* type) {
  return llvm::Align(type->getScalarSizeInBits() / 8);
}

}  // namespace

Group::Group(Emitter& emitter, const ir::LoopPlans::Plan& plan)
    : lockstep(plan.lockstep),
      has_lanes(plan.arrangement == ir::Arrangement::lanes),
      size(size_of(plan)),
      emitter_(emitter),
      unit_(emitter.unit),
      builder_(emitter.builder) {}

llvm::Type* Group::part_type(const ir::Type& type) const {
  llvm::Type* scalar = unit_.scalar_type(type);
  return has_lanes ? llvm::FixedVectorType::get(scalar, size) : scalar;
}

Parts Group::repeat(Value* scalar) {
  return has_lanes ? Parts{builder_.CreateVectorSplat(size, scalar)} : Parts(size, scalar);
}

Parts Group::wide(const ir::Value* value) {
  const Spread spread = lockstep.spread(value);
  if (spread == Spread::varying) return emitter_.use(value);
  Parts parts = repeat(emitter_.scalar(value));
  if (spread == Spread::uniform) return parts;
  if (has_lanes)
    return {builder_.CreateAdd(parts[0], builder_.CreateStepVector(parts[0]->getType()))};
  for (unsigned k = 0; k < size; ++k) parts[k] = member(value, k);
  return parts;
}

Value* Group::member(const ir::Value* value, unsigned k) {
  const Spread spread = lockstep.spread(value);
  const Parts parts = emitter_.use(value);
  if (spread == Spread::uniform) return parts[0];
  if (spread == Spread::consecutive) return builder_.CreateAdd(parts[0], unit_.integer(k));
  return has_lanes ? builder_.CreateExtractElement(parts[0], k) : parts[k];
}

Value* Group::to_vector(const Parts& wide) {
  if (wide.size() == 1) return wide[0];
  Value* vector = llvm::PoisonValue::get(llvm::FixedVectorType::get(wide[0]->getType(), size));
  for (unsigned k = 0; k < size; ++k) vector = builder_.CreateInsertElement(vector, wide[k], k);
  return vector;
}

Parts Group::from_vector(Value* vector) {
  if (has_lanes) return {vector};
  Parts parts;
  for (unsigned k = 0; k < size; ++k) parts.push_back(builder_.CreateExtractElement(vector, k));
  return parts;
}

Value* Group::fold(ir::Opcode code, const Parts& wide) {
  if (!wide[0]->getType()->isFPOrFPVectorTy()) {
    Value* vector = to_vector(wide);
    if (code == add) return builder_.CreateAddReduce(vector);
    if (code == min) return builder_.CreateIntMinReduce(vector, true);
    if (code == max) return builder_.CreateIntMaxReduce(vector, true);
    return code == and_ ? builder_.CreateAndReduce(vector) : builder_.CreateOrReduce(vector);
  }
  const llvm::FastMathFlags freedom = float_freedom(unit_.options, ir::Flag::reassoc);
  if (!has_lanes) {
    Value* sum = wide[0];
    for (Value* term : llvm::drop_begin(wide)) sum = builder_.CreateFAddFMF(sum, term, freedom);
    return sum;
  }
  // Whole vectors are added in a chain, so that each can fuse with a product.
  const unsigned lanes = static_cast<unsigned>(Machine::host().vector_bits) /
                         wide[0]->getType()->getScalarSizeInBits();
  Value* sum = nullptr;
  for (unsigned first = 0; first < size; first += lanes) {
    Value* term =
        builder_.CreateShuffleVector(wide[0], llvm::createSequentialMask(first, lanes, 0));
    sum = sum == nullptr ? term : builder_.CreateFAddFMF(sum, term, freedom);
  }
  llvm::CallInst* total = builder_.CreateFAddReduce(
      llvm::ConstantFP::getNegativeZero(sum->getType()->getScalarType()), sum);
  total->setFastMathFlags(freedom);
  return total;
}

Value* Group::address(const ir::Op& op, unsigned k) {
  const ir::Value* array = op.operands.front();
  const Parts parts = emitter_.use(array);
  Parts indices;
  for (const ir::Value* index : op.indices()) indices.push_back(member(index, k));
  if (lockstep.spread(array) != Spread::own) {
    Value* element = element_address(unit_, array->type, parts, indices);
    return unit_.at(element, unit_.source.accessed(op).offset);
  }
  return own_address(array, indices, unit_.integer(k));
}

// The members' own arrays are interleaved in lanes, and otherwise follow one another.
Value* Group::own_address(const ir::Value* array, const Parts& indices, Value* member) {
  const Parts parts = emitter_.use(array);
  Value* position = has_lanes ? unit_.integer(0) : member;
  for (int step = 0; step < array->type.rank(); ++step) {
    const int axis = array->type.unit_axis() == 0 ? array->type.rank() - 1 - step : step;
    position = builder_.CreateNSWAdd(builder_.CreateNSWMul(position, parts[part::size(axis)]),
                                     indices[static_cast<std::size_t>(axis)]);
  }
  if (has_lanes) {
    position = builder_.CreateNSWAdd(builder_.CreateNSWMul(position, unit_.integer(size)), member);
  }
  llvm::Type* element = builder_.getIntNTy(static_cast<unsigned>(8 * array->type.element().size()));
  return builder_.CreateInBoundsGEP(element, parts[part::data], position);
}

bool Group::is_adjacent(const ir::Op& op) const {
  return has_lanes && op.operands.front()->type.element().is_scalar() && lockstep.is_adjacent(op);
}

Value* Group::load(llvm::Type* type, Value* address, llvm::MDNode* memory) {
  const bool is_bool = type->isIntOrIntVectorTy(1);
  llvm::Type* stored = is_bool ? type->getWithNewBitWidth(8) : type;
  llvm::LoadInst* loaded = builder_.CreateAlignedLoad(stored, address, alignment_of(stored));
  loaded->setMetadata(llvm::LLVMContext::MD_tbaa, memory);
  return is_bool ? builder_.CreateIsNotNull(loaded) : loaded;
}

void Group::store(Value* value, Value* address, llvm::MDNode* memory) {
  if (value->getType()->isIntOrIntVectorTy(1)) {
    value = builder_.CreateZExt(value, value->getType()->getWithNewBitWidth(8));
  }
  builder_.CreateAlignedStore(value, address, alignment_of(value->getType()))
      ->setMetadata(llvm::LLVMContext::MD_tbaa, memory);
}

void Group::write(const ir::Op& op, Value* value, Value* address) {
  llvm::MDNode* memory = unit_.program_memory(op.alias_class);
  if (op.is(accumulate)) {
    value = builder_.CreateFAddFMF(load(value->getType(), address, memory), value,
                                   float_freedom(unit_.options));
  }
  store(value, address, memory);
}

void Group::lower_access(const ir::Op& op) {
  if (op.is(ir::Opcode::load)) {
    llvm::MDNode* memory = unit_.program_memory(op.alias_class);
    const ir::Type& type = op.result()->type;
    if (is_adjacent(op)) {
      return emitter_.define(op.result(), {load(part_type(type), address(op, 0), memory)});
    }
    Parts members;
    for (unsigned k = 0; k < size; ++k) {
      members.push_back(load(unit_.scalar_type(type), address(op, k), memory));
    }
    return emitter_.define(op.result(), has_lanes ? Parts{to_vector(members)} : members);
  }
  const ir::Value* value = op.operands.back();
  if (lockstep.has_one_address(op)) {
    return write(op, fold(add, wide(value)), address(op, 0));  // It can only be a sum.
  }
  if (is_adjacent(op)) return write(op, wide(value)[0], address(op, 0));
  for (unsigned k = 0; k < size; ++k) write(op, member(value, k), address(op, k));
}

void Group::lower_own_access(const ir::Op& op, Value* member) {
  Value* address = own_address(op.operands.front(), emitter_.use(op.indices()), member);
  if (!op.is(ir::Opcode::load)) return write(op, emitter_.scalar(op.operands.back()), address);
  llvm::Type* type = unit_.scalar_type(op.result()->type);
  emitter_.define(op.result(), {load(type, address, unit_.program_memory(op.alias_class))});
}

// A record has a word for each member of each value.
void Group::lower_record(const ir::Op& op) {
  const bool is_push = op.is(push);
  const auto values = is_push ? std::span(op.operands).subspan(1) : std::span(op.results);
  Value* record = move_record(emitter_, op, std::ssize(values) * size * word);
  llvm::MDNode* memory = unit_.program_memory(0);
  for (const ir::Value* value : values) {
    const bool is_uniform = lockstep.is_uniform(value);
    Parts parts = is_push && !is_uniform ? wide(value) : Parts(is_uniform ? 1 : part_count());
    for (std::int64_t k = 0; Value*& each : parts) {
      Value* place = unit_.at(record, word * k++);
      if (is_push) {
        store(is_uniform ? emitter_.scalar(value) : each, place, memory);
      } else {
        each = load(is_uniform ? unit_.scalar_type(value->type) : part_type(value->type), place,
                    memory);
      }
    }
    if (!is_push) emitter_.define(value, parts);
    record = unit_.at(record, size * word);
  }
}

}  // namespace adjoin::jit
