// adjoin_make_zero: a call that runs no generated code.
#pragma once

#include <optional>

#include "abi/adjoin.h"
#include "gc/failure.h"
#include "ir/type.h"

namespace adjoin::runtime {

class Session;

// Gives the failure, if it has one once it has called a hook. Before that, it may throw.
std::optional<gc::Failure> make_zero(Session& session, const adjoin_call& options,
                                     const ir::Type& type, const void* primal, void* shadow);

}  // namespace adjoin::runtime
