// Lowers atomics to the machine's own, so that they hold against the host's too.
#include "jit/lower/operations.h"

namespace adjoin::jit {
namespace {

using enum ir::Opcode;
using llvm::AtomicOrdering;
using llvm::AtomicRMWInst;
using llvm::Value;

AtomicOrdering ordering_of(const ir::Op& op) {
  const bool acquires = op.has(ir::Flag::acquire);
  const bool releases = op.has(ir::Flag::release);
  if (op.has(ir::Flag::relaxed)) return AtomicOrdering::Monotonic;
  if (acquires) return releases ? AtomicOrdering::AcquireRelease : AtomicOrdering::Acquire;
  return releases ? AtomicOrdering::Release : AtomicOrdering::SequentiallyConsistent;
}

// Works on a cell's bits: an integer, or a pointer.
class AtomicCell {
 public:
  AtomicCell(Unit& unit, const Cell& cell, AtomicOrdering ordering)
      : builder_(unit.builder),
        address_(cell.address),
        ordering_(ordering),
        alignment_(static_cast<std::uint64_t>(cell.leaf.type.size())),
        type_(unit.scalar_type(cell.leaf.type)),
        bits_(type_->isPointerTy() ? type_ : builder_.getIntNTy(8 * alignment_.value())) {}

  Value* load() {
    llvm::LoadInst* loaded = builder_.CreateAlignedLoad(bits_, address_, alignment_);
    loaded->setAtomic(reading());
    return from_bits(loaded);
  }

  void store(Value* value) {
    builder_.CreateAlignedStore(to_bits(value), address_, alignment_)->setAtomic(ordering_);
  }

  Value* modify(AtomicRMWInst::BinOp how, Value* value) {
    if (how != AtomicRMWInst::FAdd) value = to_bits(value);
    return from_bits(builder_.CreateAtomicRMW(how, address_, value, alignment_, ordering_));
  }

  // Gives the old value, and whether it was replaced.
  Parts swap(Value* expected, Value* value) {
    Value* pair = builder_.CreateAtomicCmpXchg(address_, to_bits(expected), to_bits(value),
                                               alignment_, ordering_, reading());
    return {from_bits(builder_.CreateExtractValue(pair, 0)), builder_.CreateExtractValue(pair, 1)};
  }

 private:
  [[nodiscard]] AtomicOrdering reading() const {
    return llvm::AtomicCmpXchgInst::getStrongestFailureOrdering(ordering_);
  }
  Value* to_bits(Value* value) { return builder_.CreateZExtOrBitCast(value, bits_); }
  Value* from_bits(Value* bits) {
    return type_->isIntegerTy(1) ? builder_.CreateIsNotNull(bits)
                                 : builder_.CreateBitCast(bits, type_);
  }

  llvm::IRBuilder<>& builder_;
  Value* address_;
  AtomicOrdering ordering_;
  llvm::Align alignment_;
  llvm::Type* type_;
  llvm::Type* bits_;
};

// LLVM's own treat NaN and ties in other ways than `max` and `min` do.
Value* float_extremum(Emitter& emitter, const ir::Op& op, AtomicCell& cell, Value* value) {
  llvm::IRBuilder<>& builder = emitter.builder;
  llvm::BasicBlock* look = emitter.add_block();
  llvm::BasicBlock* replace = emitter.add_block();
  llvm::BasicBlock* done = emitter.add_block();
  builder.CreateBr(look);
  builder.SetInsertPoint(look);
  Value* old = cell.load();
  builder.CreateCondBr(
      op.is(atomic_max) ? builder.CreateFCmpOGT(value, old) : builder.CreateFCmpOLT(value, old),
      replace, done);
  builder.SetInsertPoint(replace);
  builder.CreateCondBr(cell.swap(old, value).back(), done, look);
  builder.SetInsertPoint(done);
  return old;
}

}  // namespace

// Nothing uses the new value by now.
void lower_atomic(Emitter& emitter, const ir::Op& op) {
  const Cell place = cell_of(emitter, op);
  AtomicCell cell(emitter.unit, place, ordering_of(op));
  if (op.is(atomic_load)) return emitter.define(op.result(), {cell.load()});
  Value* value = emitter.scalar(op.operands.back());
  const bool is_float = place.leaf.type.is_float();
  Value* old = nullptr;
  if (op.is(atomic_store)) {
    cell.store(value);
  } else if (op.is(atomic_cas)) {
    emitter.define(op.results, cell.swap(emitter.scalar(op.operands.end()[-2]), value));
  } else if (op.is(atomic_exchange)) {
    old = cell.modify(AtomicRMWInst::Xchg, value);
  } else if (op.is(atomic_add)) {
    old = cell.modify(is_float ? AtomicRMWInst::FAdd : AtomicRMWInst::Add, value);
  } else if (is_float) {
    old = float_extremum(emitter, op, cell, value);
  } else {
    old = cell.modify(op.is(atomic_max) ? AtomicRMWInst::Max : AtomicRMWInst::Min, value);
  }
  if (old != nullptr) emitter.define(op.result(), {old});
  note_store(emitter, place, value);
}

// Many adjoints are zero, and a test is far cheaper than taking the cache line.
void add_shared(Emitter& emitter, Value* address, Value* term) {
  llvm::IRBuilder<>& builder = emitter.builder;
  llvm::BasicBlock* adding = emitter.add_block();
  llvm::BasicBlock* done = emitter.add_block();
  builder.CreateCondBr(builder.CreateFCmpUNE(term, llvm::Constant::getNullValue(term->getType())),
                       adding, done);
  builder.SetInsertPoint(adding);
  builder.CreateAtomicRMW(AtomicRMWInst::FAdd, address, term, {}, AtomicOrdering::Monotonic);
  builder.CreateBr(done);
  builder.SetInsertPoint(done);
}

}  // namespace adjoin::jit
