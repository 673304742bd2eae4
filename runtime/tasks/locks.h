// Adjoin's own locks and the host's. A task keeps a list of those that it holds, which makes its
// own re-entrant, and lets all be released when it fails.
#pragma once

#include "runtime/call.h"

namespace adjoin::runtime {

// These throw gc::Failure. The first gives whether it took the lock, as it always does if `waits`.
bool take_lock(Call& call, const HeldLock& lock, bool waits);
void release_lock(Call& call, const HeldLock& lock);

// Releases all but the first `kept`.
void release_locks(Call& call, std::size_t kept) noexcept;

}  // namespace adjoin::runtime
