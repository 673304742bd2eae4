// Checkpointing, as far as the compiler takes part in it.
//
// A loop that is to be checkpointed becomes a call (see ir/segment.h), which reverse mode then
// treats as any other. The schedule, the copies and the replays are all the runtime's, and a replay
// runs the very code that the forward sweep did. docs/checkpointing.md has the user's view.
#pragma once

#include <deque>
#include <functional>

#include "ad/differentiate.h"
#include "ad/reverse.h"

namespace adjoin::ad {

// Before lowering: turns each `checkpoint` operation into a flag on its loop.
void flag_checkpointed_loops(ir::Function& fn);

// Before lowering, in reverse mode: the checkpointed calls that are there already belong to an
// inner gradient, and have no reverse. One that the user asked for becomes an error, if it is
// reached, and the others plain calls.
void refuse_inner_checkpoints(ir::Function& fn);

// Just before reverse mode: outlines the flagged loops, and with a budget those others whose tape
// may grow large. `trial` differentiates a copy, which shows the loops that need a tape at all.
using Differentiate = std::function<void(ir::Module&, const Request&)>;
void outline_checkpoints(ir::Module& module, const Request& request, const EntryActivity& leaves,
                         const Differentiate& trial);

// Before any function is swept, once the entry has its timing: gives each operand its role, and
// tells each segment where it is called.
void assign_roles(std::deque<Primal>& primals);

// After all have been: flags the calls of the segments' pullbacks.
void pair_checkpoints(ir::Module& module, const ReverseModule& shared);

}  // namespace adjoin::ad
