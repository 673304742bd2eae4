// Runs a `parallel` operation, in either sweep.
#pragma once

#include "runtime/tasks/frame.h"

namespace adjoin::runtime {

// Leaves any failure in the call.
void run_loop(Call& call, jit::Run chunk, const TaskFrame& frame) noexcept;

}  // namespace adjoin::runtime
