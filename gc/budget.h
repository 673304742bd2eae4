// How much memory tapes may take: by a call's own limit, and by the machine's.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>

namespace adjoin::gc {

// Shared by the tapes of one call and its pullback. Any thread may use it.
struct Budget {
  explicit Budget(std::int64_t bytes) : limit(bytes) {}

  // Throws ADJOIN_OUT_OF_MEMORY unless this much more fits, or a checkpointed loop is running.
  void admit(std::int64_t bytes) const;

  const std::int64_t limit;
  std::atomic<std::int64_t> used = 0;  // lags behind each stack by at most a chunk
  // Such a loop does its own checking, since it can say how much would have been enough.
  std::atomic<int> loops_running = 0;
};

// What this process could still use without being killed for it, as far as can be told.
std::int64_t available_memory();

// For people: "1,250,000 bytes".
std::string bytes_text(std::int64_t bytes);

}  // namespace adjoin::gc
