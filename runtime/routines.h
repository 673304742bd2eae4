// The functions that generated code calls. jit/contract.h says what each does.
#pragma once

#include "jit/contract.h"

namespace adjoin::runtime {

class Session;

jit::Routines routines_of(const Session& session);

}  // namespace adjoin::runtime
