// Says what a thunk's source lines put on the tape, and what became of its loops.
#pragma once

#include <string>

#include "runtime/thunk.h"

namespace adjoin::runtime {

// The text of adjoin_thunk_explain. It needs the stack that compiling does.
std::string explain_thunk(const Thunk& thunk);

}  // namespace adjoin::runtime
