// Lowers regions and control flow, and hands every other operation to its family.
#pragma once

#include <functional>
#include <span>

#include "ir/passes/plan_loops.h"
#include "jit/lower/emitter.h"

namespace adjoin::jit {

class RegionLowering {
 public:
  RegionLowering(Emitter& emitter, const ir::LoopPlans& plans)
      : emitter_(emitter), builder_(emitter.builder), plans_(plans) {}
  RegionLowering(const RegionLowering&) = delete;
  RegionLowering& operator=(const RegionLowering&) = delete;
  virtual ~RegionLowering() = default;

  void lower(const ir::Region& region);
  virtual void lower(const ir::Op& op);
  // Runs a `for` over this range instead of its own, and defines its results.
  void lower_for(const ir::Op& op, llvm::Value* low, llvm::Value* high, const Parts& initial);

  // The parts of `values`, in the form that `targets` have.
  virtual Parts use_as(std::span<ir::Value* const> values, const ir::Values& targets);
  virtual void define(std::span<ir::Value* const> values, llvm::ArrayRef<llvm::Value*> parts);
  // Whether it holds for any of the iterations that are under way.
  virtual llvm::Value* holds(const ir::Value* condition) { return emitter_.scalar(condition); }
  [[nodiscard]] virtual std::size_t part_count(const ir::Value* value) const {
    return emitter_.unit.part_types(value->type).size();
  }

  // In a group, and in the iterations that are left over, no loop is worth any more copies.
  bool is_compact = false;
  // If set, a check or a guard that fails calls this to end its block, instead of raising.
  std::function<void(const ir::Op& test)> divert;

 protected:
  // The values that control brings to a block from one of its predecessors.
  struct Edge {
    Parts values;
    llvm::BasicBlock* from = nullptr;
  };

  // Gives what to emit at the end of the region.
  virtual std::function<void()> allocate_in_scope(const ir::Op& op);
  // Tells LLVM what is known of a loop, given its first block and its branch back.
  virtual void annotate(const ir::Op& loop, llvm::BasicBlock* body, llvm::Instruction* back);

  Edge edge(Parts values) { return {std::move(values), builder_.GetInsertBlock()}; }
  // Moves to `block`, and gives it a phi for each value on the edge.
  Parts enter(llvm::BasicBlock* block, const Edge& first);
  static void connect(const Parts& phis, const Edge& other);
  void hint(llvm::Instruction* back, llvm::Metadata* property);
  void leave_alone(llvm::Instruction* back);

  // NOLINTBEGIN(*-non-private-member-variables-in-classes)
  Emitter& emitter_;
  llvm::IRBuilder<>& builder_;
  const ir::LoopPlans& plans_;
  // NOLINTEND(*-non-private-member-variables-in-classes)

 private:
  void lower_select(const ir::Op& op);
  void lower_if(const ir::Op& op);
  void lower_aligned(const ir::Op& op);
  void lower_while(const ir::Op& op);
  void join(llvm::BasicBlock* block, const ir::Values& results, const Edge& one, const Edge& other);
};

}  // namespace adjoin::jit
