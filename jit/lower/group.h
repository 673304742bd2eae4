// The values and the memory accesses of a group of iterations in lockstep.
//
// A value that is not uniform is *wide*: one vector with a lane for each iteration, or, if the loop
// is jammed, one scalar for each. A consecutive integer is defined by its first.
#pragma once

#include "ir/passes/plan_loops.h"
#include "jit/lower/emitter.h"

namespace adjoin::jit {

class Group {
 public:
  Group(Emitter& emitter, const ir::LoopPlans::Plan& plan);

  const ir::Lockstep& lockstep;
  const bool has_lanes;
  const unsigned size;

  [[nodiscard]] std::size_t part_count() const { return has_lanes ? 1 : size; }
  [[nodiscard]] llvm::Type* part_type(const ir::Type& type) const;

  Parts wide(const ir::Value* value);
  Parts repeat(llvm::Value* scalar);
  llvm::Value* member(const ir::Value* value, unsigned k);
  // Between a wide value and a vector, which it may be already.
  llvm::Value* to_vector(const Parts& wide);
  Parts from_vector(llvm::Value* vector);
  // Joins all the members by `add`, `min`, `max`, `and` or `or`.
  llvm::Value* fold(ir::Opcode code, const Parts& wide);

  void lower_access(const ir::Op& op);
  // For one member alone, whose indices and value are scalars.
  void lower_own_access(const ir::Op& op, llvm::Value* member);
  // Of a `push` or a `pop` with a value that is not uniform.
  void lower_record(const ir::Op& op);

 private:
  llvm::Value* address(const ir::Op& op, unsigned k);
  llvm::Value* own_address(const ir::Value* array, const Parts& indices, llvm::Value* member);
  [[nodiscard]] bool is_adjacent(const ir::Op& op) const;
  llvm::Value* load(llvm::Type* type, llvm::Value* address, llvm::MDNode* memory);
  void store(llvm::Value* value, llvm::Value* address, llvm::MDNode* memory);
  void write(const ir::Op& op, llvm::Value* value, llvm::Value* address);

  Emitter& emitter_;
  Unit& unit_;
  llvm::IRBuilder<>& builder_;
};

}  // namespace adjoin::jit
