#include "jit/polish.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include <map>

#include "jit/machine.h"

namespace adjoin::jit {
namespace {

using llvm::Value;

constexpr unsigned shuffle_bits = 128;  // a shuffle that stays within this many is the cheap kind

bool is_free_sum(const llvm::Instruction& instruction) {
  const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
  return call != nullptr && call->getIntrinsicID() == llvm::Intrinsic::vector_reduce_fadd &&
         call->hasAllowReassoc() &&
         call->getArgOperand(1)->getType()->getPrimitiveSizeInBits() > shuffle_bits;
}

// In each block of `block` lanes: the sums of a's neighbouring lanes, and then those of b's.
Value* add_neighbours(llvm::IRBuilder<>& builder, Value* a, Value* b, int block) {
  const auto lanes =
      static_cast<int>(llvm::cast<llvm::FixedVectorType>(a->getType())->getNumElements());
  llvm::SmallVector<int> even;
  llvm::SmallVector<int> odd;
  for (int lane = 0; lane < lanes; ++lane) {
    const int within = lane % block;
    even.push_back(lane - within + (2 * within % block) + (2 * within >= block ? lanes : 0));
    odd.push_back(even.back() + 1);
  }
  return builder.CreateFAdd(builder.CreateShuffleVector(a, b, even),
                            builder.CreateShuffleVector(a, b, odd));
}

// There are as many sums as a block has lanes.
void reduce_together(llvm::ArrayRef<llvm::Instruction*> sums) {
  llvm::IRBuilder<> builder(sums.back());
  builder.setFastMathFlags(sums.back()->getFastMathFlags());
  const auto block = static_cast<unsigned>(sums.size());
  llvm::SmallVector<Value*> vectors;
  for (const llvm::Instruction* sum : sums) vectors.push_back(sum->getOperand(1));
  for (std::size_t count = block / 2; count > 0; count /= 2) {
    for (std::size_t k = 0; k < count; ++k) {
      vectors[k] = add_neighbours(builder, vectors[2 * k], vectors[(2 * k) + 1], block);
    }
  }
  Value* totals = vectors.front();
  for (unsigned lanes = llvm::cast<llvm::FixedVectorType>(totals->getType())->getNumElements() / 2;
       lanes >= block; lanes /= 2) {
    Value* upper = builder.CreateShuffleVector(totals, llvm::createSequentialMask(lanes, lanes, 0));
    totals = builder.CreateFAdd(
        builder.CreateShuffleVector(totals, llvm::createSequentialMask(0, lanes, 0)), upper);
  }
  for (unsigned k = 0; k < block; ++k) {
    sums[k]->replaceAllUsesWith(
        builder.CreateFAdd(sums[k]->getOperand(0), builder.CreateExtractElement(totals, k)));
  }
  for (llvm::Instruction* sum : sums) sum->eraseFromParent();
}

class Masks {
 public:
  // All ones or all zeros, computed where the condition is, and so outside any loop that it is.
  Value* of(llvm::Instruction& condition, llvm::Type* floats) {
    Value*& mask = made_[{&condition, floats}];
    if (mask != nullptr) return mask;
    llvm::IRBuilder<> builder(condition.getParent(), *condition.getInsertionPointAfterDef());
    mask = builder.CreateSExt(&condition, builder.getIntNTy(floats->getScalarSizeInBits()));
    if (const auto* vector = llvm::dyn_cast<llvm::VectorType>(floats)) {
      mask = builder.CreateVectorSplat(vector->getElementCount(), mask);
    }
    return mask = builder.CreateArithmeticFence(builder.CreateBitCast(mask, floats), floats);
  }

 private:
  std::map<std::pair<Value*, llvm::Type*>, Value*> made_;
};

// x86 selects floats without a branch only by a comparison of the same shape, in the same block.
void mask_instead(llvm::SelectInst& select, Masks& masks) {
  auto* condition = llvm::dyn_cast<llvm::Instruction>(select.getCondition());
  const auto* otherwise = llvm::dyn_cast<llvm::Constant>(select.getFalseValue());
  llvm::Type* type = select.getType();
  if (condition == nullptr || condition->getType()->isVectorTy() || otherwise == nullptr ||
      !otherwise->isNullValue() ||
      (!type->isVectorTy() && condition->getParent() == select.getParent())) {
    return;
  }
  Value* mask = masks.of(*condition, type);
  llvm::IRBuilder<> builder(&select);
  llvm::Type* bits = type->getWithNewType(builder.getIntNTy(type->getScalarSizeInBits()));
  Value* kept = builder.CreateAnd(builder.CreateBitCast(select.getTrueValue(), bits),
                                  builder.CreateBitCast(mask, bits));
  select.replaceAllUsesWith(builder.CreateBitCast(kept, type));
  select.eraseFromParent();
}

// Storing a choice between the old value and a new one would become a masked store, which takes
// some processors ten times as long.
void hide_choice(llvm::StoreInst& store) {
  Value* value = store.getValueOperand();
  if (!llvm::isa<llvm::SelectInst>(value) || !value->getType()->isVectorTy() ||
      !value->getType()->isFPOrFPVectorTy() || Machine::host().vector_bits > 256) {
    return;
  }
  store.setOperand(0, llvm::IRBuilder<>(&store).CreateArithmeticFence(value, value->getType()));
}

}  // namespace

void pair_reductions(llvm::Function& function) {
  for (llvm::BasicBlock& block : function) {
    llvm::SmallVector<llvm::Instruction*> waiting;
    for (llvm::Instruction& instruction : llvm::make_early_inc_range(block)) {
      const auto is_waiting = [&](Value* value) { return llvm::is_contained(waiting, value); };
      if (llvm::any_of(instruction.operand_values(), is_waiting)) waiting.clear();
      if (!is_free_sum(instruction)) continue;
      llvm::Type* type = instruction.getOperand(1)->getType();
      if (!waiting.empty() && waiting.back()->getOperand(1)->getType() != type) waiting.clear();
      waiting.push_back(&instruction);
      if (waiting.size() * type->getScalarSizeInBits() < shuffle_bits) continue;
      reduce_together(waiting);
      waiting.clear();
    }
  }
}

void steady_selections(llvm::Function& function) {
  Masks masks;
  for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function))) {
    auto* select = llvm::dyn_cast<llvm::SelectInst>(&instruction);
    if (select != nullptr && select->getType()->isFPOrFPVectorTy()) {
      mask_instead(*select, masks);
    } else if (auto* store = llvm::dyn_cast<llvm::StoreInst>(&instruction)) {
      hide_choice(*store);
    }
  }
}

}  // namespace adjoin::jit
