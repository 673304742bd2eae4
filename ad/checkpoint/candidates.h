// Which loops checkpointing can help.
#pragma once

#include <unordered_set>

#include "ad/checkpoint/checkpoint.h"

namespace adjoin::ad {

using Loops = std::unordered_set<const ir::Op*>;

// The loops whose tape grows with each iteration. `trial` is run on a copy of the module.
Loops find_taping_loops(const ir::Module& module, const Request& request,
                        const Differentiate& trial);

// Whether a loop can run for longer than the memory that it indexes is large. The tape of one that
// cannot is in proportion to data that exists anyway.
bool can_outrun_its_data(const ir::Op& loop);

}  // namespace adjoin::ad
