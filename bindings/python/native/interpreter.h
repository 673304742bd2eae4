// The way from compiled code back into Python, for the calls that were left to the interpreter.
#pragma once

#include <cstddef>

#include "adjoin.h"

namespace adjoin::python {

// The `call` hook. It takes the GIL, and hands the operation to the call's interpreter. The result
// stays zero unless that writes it, which compiled code takes as the order to stop.
int call_interpreter(void* host, const char* name, void* const* arguments, std::size_t count,
                     void* result, void** raised);

// Binds "python.fetch"(array, address, bytes), by which compiled code copies an array that the
// interpreter made.
void bind_fetch(adjoin_session* session);

}  // namespace adjoin::python
