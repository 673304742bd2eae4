// From the C ABI's descriptions of signatures and types to the compiler's. All throw.
#pragma once

#include "abi/adjoin.h"
#include "ad/signature.h"
#include "runtime/method.h"

namespace adjoin::abi {

// Checks its form and its counts, but not that the activities suit their types.
ad::Signature to_signature(const runtime::Method& method, const adjoin_signature& given);

// A type that a host can hold, as the IR spells it.
ir::Type to_type(const char* text);

}  // namespace adjoin::abi
