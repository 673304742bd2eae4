// The lowering of each family of operations that has no regions, one file to a family.
#pragma once

#include "jit/lower/emitter.h"

namespace adjoin::jit {

// What an access, an atomic or a lock touches.
struct Cell {
  llvm::Value* owner;
  llvm::Value* start;  // of the object or the element
  llvm::Value* address;
  ir::Leaf leaf;
};

// memory.cpp
llvm::Value* element_address(Unit& unit, const ir::Type& array, const Parts& parts,
                             const Parts& indices);
Cell cell_of(Emitter& emitter, const ir::Op& op);
void note_store(Emitter& emitter, const Cell& cell, llvm::Value* stored);  // the write barrier
void lower_view(Emitter& emitter, const ir::Op& op);    // pick, slice, transpose, elements
void lower_access(Emitter& emitter, const ir::Op& op);  // load, store, accumulate, get, set
void lower_watch(Emitter& emitter, const ir::Op& op);
void lower_isa(Emitter& emitter, const ir::Op& op);
void lower_allocation(Emitter& emitter, const ir::Op& op);  // alloc, unless scoped, and new
void lower_private_shadow(Emitter& emitter, const ir::Op& op);
// The parts of the dense array of that type.
Parts dense_array(Unit& unit, const ir::Type& type, llvm::Value* owner, llvm::Value* data,
                  const Parts& sizes);

// reshape.cpp
void lower_reshape(Emitter& emitter, const ir::Op& op);  // and can_reshape

// kernel.cpp
void lower_kernel(Emitter& emitter, const ir::Op& op);

// stacks.cpp
void lower_new_tape(Emitter& emitter, const ir::Op& op);
void lower_push(Emitter& emitter, const ir::Op& op);
void lower_pop(Emitter& emitter, const ir::Op& op);
// Gives the start of a record of numbers, for a `push` or a `pop` to lay out as it will.
llvm::Value* move_record(Emitter& emitter, const ir::Op& op, std::int64_t bytes);
// These make room for so many copies of the array. The first is for `reserve` and `take`, and the
// second gives what to emit at the end of the region.
void lower_tape_array(Emitter& emitter, const ir::Op& op, std::int64_t copies = 1);
std::function<void()> lower_scoped_alloc(Emitter& emitter, const ir::Op& op,
                                         std::int64_t copies = 1);
void push_word(Emitter& emitter, const ir::Op& op, llvm::Value* tape, llvm::Value* value);
llvm::Value* pop_pointer(Emitter& emitter, const ir::Op& op, llvm::Value* tape);

// foreign.cpp
void lower_foreign(Emitter& emitter, const ir::Op& op);
void lower_check_shadow(Emitter& emitter, const ir::Op& op);

// atomics.cpp
void lower_atomic(Emitter& emitter, const ir::Op& op);
void add_shared(Emitter& emitter, llvm::Value* address, llvm::Value* term);

// tasks.cpp
void lower_launch(Emitter& emitter, const ir::Op& op);     // parallel, spawn, a checkpointed call
void lower_lock(Emitter& emitter, const ir::Op& op);       // lock, trylock and unlock
void lower_task_call(Emitter& emitter, const ir::Op& op);  // the rest, each a call of its routine

// calls.cpp
void check_stack_depth(Emitter& emitter, const ir::Function& fn);
void lower_call(Emitter& emitter, const ir::Op& op);
void lower_dynamic(Emitter& emitter, const ir::Op& op);
void lower_host(Emitter& emitter, const ir::Op& op);
void lower_on_shadows(Emitter& emitter, const ir::Op& op);               // make_zero and survey
void count_work(Emitter& emitter, const ir::Op& op, llvm::Value* work);  // of a safepoint
void lower_failure(Emitter& emitter, const ir::Op& op);                  // check, and the exits

}  // namespace adjoin::jit
