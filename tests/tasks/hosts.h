// The ways in which a test's tasks can be scheduled.
#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "tests/runtime/client.h"

namespace adjoin::testing {

// A host that gives each task a thread. Its locks are std::mutex, passed by address.
struct ThreadHost {
  [[nodiscard]] adjoin_call call(std::uint64_t flags = 0) { return {.flags = flags, .host = this}; }

  std::atomic<bool> refuses = false;  // to spawn, which leaves a call one thread
  std::atomic<int> spawned = 0;
  std::atomic<int> waited = 0;
  std::atomic<int> locks_held = 0;
  std::atomic<int> safepoints_left = -1;  // before one interrupts
  std::atomic<std::int64_t> tape_bytes = 0;
};

struct Scheduling {
  std::string name;
  Session session;
};

// Threads of the host's; and, where ThreadSanitizer would not misread it, oneTBB at several sizes.
// Each has ThreadHost's other hooks beside `more`, and reports tape bytes to `host`.
std::vector<Scheduling> schedulings(ThreadHost& host, const adjoin_hooks& more = {});

}  // namespace adjoin::testing
