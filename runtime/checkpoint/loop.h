// Runs a checkpointed call (see ir/segment.h), in either sweep.
#pragma once

#include "runtime/call.h"

namespace adjoin::runtime::checkpoint {

// Leaves the results in the frame, or a failure in the call.
void run_loop(Call& call, const jit::Site& site, jit::Run run, std::byte* frame) noexcept;

}  // namespace adjoin::runtime::checkpoint
