// Checkpointed calls: the form that a checkpointed loop takes, from differentiation on.
//
// The loop moves into a function, its *segment*, which takes a limit and then the loop's state, and
// runs at most that many iterations. It gives how many are left, or -1 if it cannot tell, and then
// the new state, of the same types. The call passes a limit that is never reached, so to a pass or
// an interpreter it is a call like any other. The runtime is free to make many short ones instead,
// each on the last one's results. The same goes for the pullback, which the flag `reverse` marks.
//
// Either may take a tape first, which it does not give back.
#pragma once

#include <cstddef>
#include <set>
#include <string>
#include <vector>

#include "ir/ir.h"

namespace adjoin::ir {

// Op::activities of the forward call has one of these for each result.
namespace role {
// Of the limit: whether an iteration's tape is small and of a fixed size, or it may skip most of
// its work.
inline constexpr char short_steps = 'n';
inline constexpr char long_steps = 'N';
inline constexpr char uneven_steps = 'U';
inline constexpr char value = 'v';
inline constexpr char state = 's';         // reaches memory that a checkpoint must copy
inline constexpr char state_shadow = 'S';  // the shadow of such memory
inline constexpr char kept = 'k';          // a replay can use it as it is
inline constexpr char saved = 'o';  // only read, but overwritten later: one copy serves all replays

inline char of_shadow(char primal) { return primal == state ? state_shadow : kept; }
}  // namespace role

inline bool is_checkpointed_call(const Op& op) {
  return op.is(Opcode::call) && op.has(Flag::checkpointed);
}

// Makes it a plain call.
inline void forget_checkpointing(Op& call) {
  call.flags = {};
  call.activities.clear();
}

// The names of the functions that checkpointed calls run.
std::set<std::string> find_segments(const Module& module);

// For a pass that adds parameters and results beside those at these positions: extends both lists,
// so that the segment still gives what it takes.
void keep_state_alike(const Function& segment, std::vector<std::size_t>& parameters,
                      std::vector<std::size_t>& results);

}  // namespace adjoin::ir
