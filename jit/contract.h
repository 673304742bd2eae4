// What generated code and the runtime know of each other.
//
// A generated function takes the call's context, the address for its results, and the parts of its
// parameters. It returns 0, or 1 once the context has been told why it failed. The routines of the
// runtime that return an int do the same.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

#include "abi/adjoin.h"
#include "gc/roots.h"
#include "gc/stack.h"
#include "gc/tape.h"
#include "gc/types.h"
#include "ir/ir.h"
#include "ir/kernel/kernel.h"

namespace adjoin::jit {

// All the state of one call that generated code touches. Nothing is thread-local.
struct Context {
  explicit Context(gc::Pool& pool) : scoped(pool) {}

  gc::RootFrame* frames = nullptr;
  std::uintptr_t stack_limit = 0;
  std::int64_t fuel = 0;  // the work that may be done before the next safepoint
  gc::Stack scoped;       // the memory of `alloc.scoped`
};

// A place at which code can fail, or calls the host.
struct SiteInfo {
  ir::Opcode opcode = ir::Opcode::fail;
  ir::Flags flags;
  ir::LocationId location = 0;
  adjoin_status status = ADJOIN_PROGRAM_FAILED;
  std::string text;  // a message, the name of a host function or a dynamic method, or roles
  // Of `host`, `parallel`, `spawn`, `survey` and a checkpointed call: a tuple of the operands, and
  // then of a tuple of the results. Of `make_zero`: a tuple of the operands, which the results
  // replace.
  ir::Type frame;
  // Of `dynamic`: how many operands select the method. Of `push` and `reserve`: the slot.
  std::size_t arity = 0;
};

// Follows "out of memory", if it is the tape that wanted it.
inline constexpr const char* tape_advice =
    ". The tape has outgrown the machine's memory: mark the long loop as checkpointed, or set "
    "tape_budget, to recompute its steps instead of storing them";

// The runtime's record of a site. The code is linked to a table that has a pointer to one for each
// SiteInfo, so it holds no location itself.
struct Site;

// What a `dynamic` operation calls, with the convention of any generated function.
struct Target {
  const void* entry;
  const void* pullback;
};

// The results that `.caught` adds: the operands of `raise`.
struct Caught {
  void* value = nullptr;
  std::int64_t code = 0;
  const Site* site = nullptr;
  std::int64_t quoted[ir::max_message_values] = {};
};

// A `kernel` operation. Each operand is a matrix, already transposed if its form says so.
struct KernelCall {
  struct Operand {
    std::byte* data;
    std::int64_t rows;
    std::int64_t columns;
    std::int64_t down;  // in bytes
    std::int64_t across;
  };

  ir::Kernel kernel;
  std::int64_t element_size;
  std::int64_t info;  // the result
  std::array<Operand, ir::max_kernel_operands> operands;
};

// Runs an entry function on the values in a frame (see Boundary).
using Run = int (*)(Context* context, std::byte* frame);

// X(name, result, parameters...). Each is bound, when code is linked, to the symbol "adjoin.name".
// Those that may collect say so; the references that they are given are theirs to root.
// clang-format off
#define ADJOIN_ROUTINES(X)                                                                         \
  /* All of a call, for the native entry point. `values` points to the arguments and results. */   \
  X(invoke, adjoin_status, const adjoin_thunk*, const adjoin_call*, adjoin_error**, void* const*,  \
    adjoin_entry)                                                                                  \
  /* Fails with a value, a code and three quoted words. */                                         \
  X(fail, void, Context*, const Site*, void*, std::int64_t, std::int64_t, std::int64_t,            \
    std::int64_t)                                                                                  \
  /* Adds a call, through which a failure is passing, to its trace. */                             \
  X(unwind, void, Context*, const Site*)                                                           \
  X(grow, int, Context*, const Site*, gc::Stack*, std::int64_t)                                    \
  X(shrink, int, Context*, const Site*, gc::Stack*, std::int64_t)                                  \
  X(new_tape, int, Context*, const Site*, gc::Tape**)                                              \
  X(shared_tape, int, Context*, const Site*, std::int64_t, gc::Tape**)                             \
  /* The first may collect. Each takes SiteInfo::frame. */                                         \
  X(make_zero, int, Context*, const Site*, std::byte*)                                             \
  X(survey, int, Context*, const Site*, std::byte*)                                                \
  /* May collect. Takes a type, its sizes, and whether numbers must be zero. */                    \
  X(allocate, int, Context*, const Site*, const gc::TypeInfo*, const std::int64_t*, std::int64_t,  \
    gc::Reference*)                                                                                \
  /* May collect. Replaces a reference, whose type is null for `any`. */                           \
  X(private_shadow, int, Context*, const Site*, const gc::TypeInfo*, std::byte*)                   \
  /* Takes the address and the size of what is about to be written. */                             \
  X(watch, int, Context*, const Site*, std::byte*, std::int64_t)                                   \
  /* Takes a reference of the type SiteInfo::frame, and its shadow. */                             \
  X(check_shadow, int, Context*, const Site*, const std::byte*, const std::byte*)                  \
  /* May collect, if the collector is the host's. */                                               \
  X(safepoint, int, Context*, const Site*)                                                         \
  /* May collect. Takes SiteInfo::frame. */                                                        \
  X(host, int, Context*, const Site*, std::byte*, Caught*)                                         \
  /* May collect, but reads the operands first. Gives null on failure. If that is caught, it      \
     writes the results itself, and gives a target that does nothing. */                           \
  X(dispatch, const Target*, Context*, const Site*, void* const*, void**)                          \
  /* These six may collect.  The first two take SiteInfo::frame, and `spawn` also the pullback     \
     and the size of its frame. A lock is an object or an element, and an offset from that. */     \
  X(parallel, int, Context*, const Site*, Run, std::byte*)                                         \
  X(spawn, int, Context*, const Site*, Run, std::byte*, Run, std::int64_t)                         \
  X(wait, int, Context*, const Site*, std::int64_t)                                                \
  X(pass_cut, int, Context*, const Site*, std::int64_t)                                            \
  X(lock, int, Context*, const Site*, void*, std::byte*, std::int64_t, bool*)                      \
  X(unlock_all, void, Context*)                                                                    \
  /* May collect. Runs a checkpointed call, and takes SiteInfo::frame. */                          \
  X(checkpointed, int, Context*, const Site*, Run, std::byte*)                                     \
  /* Around a C function that a replay skips: the first says if it gave those bytes. */            \
  X(recall, int, Context*, const Site*, std::byte*, std::int64_t, bool*)                           \
  X(remember, int, Context*, const Site*, std::byte*, std::int64_t)                                \
  /* Counts bytes that went on a tape. */                                                          \
  X(recorded, void, const Site*, std::int64_t)                                                     \
  X(threads, std::int64_t, Context*)                                                               \
  X(children, std::int64_t, Context*)                                                              \
  X(child, std::int64_t, Context*, std::int64_t)                                                   \
  X(cut, std::int64_t, Context*)                                                                   \
  X(alone, void, Context*)                                                                         \
  X(hold, void, Context*, const std::byte*)                                                        \
  X(unhold, void, Context*)                                                                        \
  X(kernel, int, Context*, const Site*, KernelCall*)                                               \
  X(write_barrier, void, Context*, void*, void*)                                                   \
  X(type_of, void*, const void*)
// clang-format on

struct Routines {
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define ADJOIN_ROUTINE_POINTER(name, Result, ...) Result (*name)(__VA_ARGS__) = nullptr;
  ADJOIN_ROUTINES(ADJOIN_ROUTINE_POINTER)
#undef ADJOIN_ROUTINE_POINTER
};

}  // namespace adjoin::jit
