// The routines that generated code calls for tasks and locks.
#pragma once

#include "jit/contract.h"

namespace adjoin::runtime {

void add_task_routines(jit::Routines& routines);

}  // namespace adjoin::runtime
