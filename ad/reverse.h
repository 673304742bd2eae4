// Reverse mode for one function: its adjoint code, and the tape that feeds it.
//
// The adjoint of a float is a variable, which promote_variables later turns into SSA values, and
// the adjoint of memory is its shadow. A load adds into the shadow. A store takes the adjoint out
// of it, and leaves zero, since the old value was lost.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "ad/forward.h"
#include "ad/primal.h"
#include "ad/tape_code.h"

namespace adjoin::ad {

// What the functions of a module share.
struct ReverseModule {
  const ir::Module& module;
  // The floats for which a pullback takes seeds (the results) and gives adjoints (the parameters).
  CallingConventions active;
  // For each function that has one. Such a function takes a tape, as its first parameter.
  std::map<std::string, ir::Function*> pullbacks;
  // Differentiates the function of a `parallel` when the reverse sweep reaches that. Fused, it
  // takes seeds and gives adjoints itself. Otherwise this says which of the operation's operands
  // its pullback takes again, between the tape and the seeds.
  std::function<std::vector<std::size_t>(const Primal& launcher, const ir::Op& launch, bool fused)>
      reverse_chunk;
  bool may_fuse = false;
  bool may_reorder = false;
  bool may_repeat = false;  // a tape may be pulled back again, so shadows must end as zeros
  std::int64_t next_slot = 0;
};

// Whether reversing `op` takes any code, apart from that of its regions and of a static callee.
bool needs_reverse(const ir::Op& op, const Primal& primal, bool may_repeat);

struct ReverseRequest {
  ir::Function& reverse;  // the primal function itself, to have both sweeps in one
  TapeValues tape;
  ir::Values seeds;  // in `reverse`, for each of the primal's yields; null for zero
  // Primal values: those whose adjoints are wanted, and those that are wanted themselves.
  ir::Values adjoints_of;
  ir::Values values;
  // The parameters of `reverse` that equal the primal's last ones, which then need no tape.
  ir::Values given;
};

// Runs `forward_sweep`, which fills `shadows`, at the right moment; then emits the reverse sweep.
// Gives the adjoints that were asked for, followed by the values.
ir::Values reverse_function(const Primal& primal, ReverseModule& shared, const Derivatives& shadows,
                            const std::function<ReverseRequest()>& forward_sweep);

}  // namespace adjoin::ad
