// Reverse mode for the functions other than the entry: what each takes and gives.
#pragma once

#include <vector>

#include "ad/reverse.h"

namespace adjoin::ad {

// A function that is called or spawned. Its pullback, if it has one, takes the tape and the seeds.
void reverse_callee(const Primal& primal, ReverseModule& shared, const ForwardSweep& sweep);

// A chunk's function, as ReverseModule::reverse_chunk describes. Its pullback takes the captures
// again rather than from the tape, so that what it shares with other chunks can be seen.
std::vector<std::size_t> reverse_chunk(const Primal& primal, ReverseModule& shared,
                                       const ForwardSweep& sweep);
void fuse_chunk(Primal& primal, ReverseModule& shared, const ForwardSweep& sweep);

}  // namespace adjoin::ad
