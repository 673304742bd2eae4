#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "jit/machine.h"
#include "jit/polish.h"

namespace adjoin::jit {
namespace {

// The test and the branch have to cost less than the masks that they save.
constexpr std::ptrdiff_t least_masks_of_one_test = 6;

bool is_masked_by(const llvm::User* user, const llvm::Value* test) {
  using namespace llvm::PatternMatch;  // NOLINT(*-using-namespace)
  return match(user, m_Select(m_Specific(test), m_Value(), m_AnyZeroFP()));
}

// Whether it asks if a vector that is loaded before the block writes anything is not zero, and
// masks many others by that.
bool is_busy_test(const llvm::Instruction& test, const llvm::Instruction* first_write) {
  using namespace llvm::PatternMatch;  // NOLINT(*-using-namespace)
  const auto is_masked = [&](const llvm::User* user) { return is_masked_by(user, &test); };
  if (!test.getType()->isVectorTy() ||
      !match(&test, m_SpecificFCmp(llvm::CmpInst::FCMP_UNE, m_Load(m_Value()), m_AnyZeroFP()))) {
    return false;
  }
  const auto* load = llvm::cast<llvm::Instruction>(test.getOperand(0));
  return load->getParent() == test.getParent() &&
         (first_write == nullptr || load->comesBefore(first_write)) &&
         llvm::count_if(test.users(), is_masked) >= least_masks_of_one_test;
}

// Moves what is free of effects, with all that it needs, to before `place`.
void raise_before(llvm::Value* value, llvm::Instruction& place) {
  auto* instruction = llvm::dyn_cast<llvm::Instruction>(value);
  if (instruction == nullptr || instruction->getParent() != place.getParent() ||
      instruction->comesBefore(&place)) {
    return;
  }
  for (llvm::Value* operand : instruction->operand_values()) raise_before(operand, place);
  instruction->moveBefore(place.getIterator());
}

void bypass_in(llvm::BasicBlock& head, llvm::ArrayRef<llvm::Instruction*> tests) {
  llvm::IRBuilder<> builder(&head, head.getFirstNonPHIIt());
  llvm::Instruction* mark = builder.Insert(new llvm::FreezeInst(builder.getFalse()));
  llvm::Value* all = nullptr;
  builder.SetInsertPoint(mark);
  for (llvm::Instruction* test : tests) {
    raise_before(test, *mark);
    all = all == nullptr ? test : builder.CreateAnd(all, test);
  }
  all = builder.CreateAndReduce(all);
  llvm::BasicBlock* masked = head.splitBasicBlock(mark);
  mark->eraseFromParent();
  llvm::BasicBlock* tail = masked->splitBasicBlock(masked->getTerminator());

  llvm::ValueToValueMapTy copies;
  for (llvm::Instruction* test : tests) copies[test] = llvm::ConstantInt::getTrue(test->getType());
  llvm::BasicBlock* bare = llvm::CloneBasicBlock(masked, copies, "", head.getParent());
  bare->moveBefore(masked);
  llvm::remapInstructionsInBlocks({bare}, copies);
  builder.SetInsertPoint(tail, tail->begin());
  for (llvm::Instruction& instruction : *masked) {
    if (!instruction.isUsedOutsideOfBlock(masked)) continue;
    llvm::PHINode* either = builder.CreatePHI(instruction.getType(), 2);
    instruction.replaceUsesOutsideBlock(either, masked);
    either->addIncoming(&instruction, masked);
    either->addIncoming(copies[&instruction], bare);
  }
  head.getTerminator()->eraseFromParent();
  builder.SetInsertPoint(&head);
  builder.CreateCondBr(all, bare, masked,
                       llvm::MDBuilder(head.getContext()).createBranchWeights(15, 1));
}

}  // namespace

void bypass_masks(llvm::Function& function) {
  if (Machine::host().vector_bits > 256) return;  // Its masks are free.
  llvm::SmallVector<llvm::BasicBlock*> loops;
  for (llvm::BasicBlock& block : function) {
    if (llvm::is_contained(llvm::successors(&block), &block)) loops.push_back(&block);
  }
  for (llvm::BasicBlock* loop : loops) {
    llvm::SmallVector<llvm::Instruction*> tests;
    const llvm::Instruction* first_write = nullptr;
    for (llvm::Instruction& instruction : *loop) {
      if (first_write == nullptr && instruction.mayHaveSideEffects()) first_write = &instruction;
      if (is_busy_test(instruction, first_write) &&
          (tests.empty() || tests.front()->getType() == instruction.getType())) {
        tests.push_back(&instruction);
      }
    }
    if (!tests.empty()) bypass_in(*loop, tests);
  }
}

}  // namespace adjoin::jit
