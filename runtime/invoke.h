// One call of a thunk, from checking its arguments to handing over its results.
#pragma once

#include <cstddef>

#include "abi/adjoin.h"

namespace adjoin::runtime {

// What a thunk's native entry point calls. `values` points to each argument, and then each result.
adjoin_status invoke(const adjoin_thunk* thunk, const adjoin_call* options, adjoin_error** error,
                     void* const* values, adjoin_entry entry) noexcept;

// Throws ADJOIN_MISUSE, for a null among those pointers.
[[noreturn]] void refuse_null(bool is_argument, std::size_t index);

}  // namespace adjoin::runtime
