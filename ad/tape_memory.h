// Prepares the tapes of inner derivatives for reverse mode, which has no adjoints for them.
//
// Their floats move to ordinary arrays, so that a tape holds only integers and references, and all
// that reverse mode knows of memory applies. A reserved array becomes an allocated one. Single
// floats are appended to a chunk, and the tape holds their place; its top entry says where the next
// go.
#pragma once

#include "ir/ir.h"

namespace adjoin::ad {

// Also moves each shared tape up by one, which leaves number 0 for the reverse sweep to come.
void move_tapes_to_memory(ir::Module& module);

}  // namespace adjoin::ad
