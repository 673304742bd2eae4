// From a verified method to optimised IR in core form, ready to be compiled or interpreted.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ad/signature.h"
#include "ir/ir.h"
#include "ir/passes/plan_loops.h"

namespace adjoin::ad {

// What the code may assume of the memory that its arguments reach. The runtime looks at the
// arguments of each call, and picks the first that holds.
enum class Sharing : std::uint8_t {
  // Nothing that a written argument reaches, and no shadow, is also reached by another route. Two
  // routes count as one if they start at the same argument and end in the same field of a layout,
  // or in the same leaf of the elements of one array type.
  none,
  possible,
  // As `possible`, and a `watch` precedes each write to the caller's memory.
  watched,
};

// The transformations that are only for speed, and that tests turn off one by one.
struct Tuning {
  bool finds_winners = true;
  bool localises_scratch = true;
  bool plans_loops = true;
  ir::PlanningOptions planning;
};

struct Options {
  Sharing sharing = Sharing::none;
  bool safepoints = false;
  bool optimise = true;
  int largest_function = 3000;  // in operations, roughly; a larger one is cut up
  Tuning tuning;
  // Called after each pass, to verify or print what it left.
  void (*after_pass)(const char* pass, const ir::Module& module) = nullptr;
};

// The entry functions take and return leaves: each value of the C ABI's lists below stands for its
// ir::leaves, in order. "x dx" is x, followed by its shadow if has_shadow.
//
//   mode       parameters                          results
//   primal     x...                                y...
//   forward    (x dx)...                           (y dy)...
//   reverse    (x dx)..., seeds...                 y..., gradients...
//   split      tape, (x dx)...                     (y dy)...
//   pullback   tape, seeds...                      gradients...
//
// There is a seed for each result, and a gradient for each argument, that is_by_value. In a batch,
// each shadow, seed and gradient stands once for each lane.
struct Program {
  ir::Module module;
  ir::LoopPlans loops;
  std::string entry;
  std::string pullback;      // in split mode
  std::vector<bool> writes;  // for each argument: whether primal memory it reaches may be written
};

// Throws ir::Error. `module` is left as it was.
Program prepare(const ir::Module& module, const std::string& function, const Signature& signature,
                const Options& options = {});

// The same for the target of a `dynamic` operation with these flags. The entry's parameters and
// results are the operation's operands and results, and the pullback, if `augmented`, takes the
// tape alone. Throws Fault::invalid_ir unless the method takes `arity` pointers and returns one.
Program prepare_dynamic(const ir::Module& module, const std::string& function, std::size_t arity,
                        ir::Flags flags, const Options& options = {});

}  // namespace adjoin::ad
