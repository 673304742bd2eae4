// How much memory tapes may take: by a call's own limit, and by the machine's.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>
#include <unordered_set>

namespace adjoin::gc {

// Holds memory that only saves time.
class Dispensable {
 public:
  Dispensable() = default;
  Dispensable(const Dispensable&) = delete;
  Dispensable& operator=(const Dispensable&) = delete;
  virtual ~Dispensable() = default;

  // Gives that memory back to the budget. It runs on any thread, and must call no hook.
  virtual void shed() = 0;
};

// Shared by the tapes of one call and its pullback. Any thread may use it.
class Budget {
 public:
  explicit Budget(std::int64_t bytes) : limit(bytes) {}

  // Throws ADJOIN_OUT_OF_MEMORY unless this much more fits, or a checkpointed loop is running.
  void admit(std::int64_t bytes);

  // Between these two the holder is idle, and `reclaim` may have it shed.
  void offer(Dispensable& holder);
  void withdraw(Dispensable& holder);
  void reclaim();

  const std::int64_t limit;
  std::atomic<std::int64_t> used = 0;  // lags behind each stack by at most a chunk
  // Such a loop does its own checking, since it can say how much would have been enough.
  std::atomic<int> loops_running = 0;

 private:
  std::mutex mutex_;
  std::unordered_set<Dispensable*> offered_;
};

// What this process could still use without being killed for it, as far as can be told.
std::int64_t available_memory();

// For people: "1,250,000 bytes".
std::string bytes_text(std::int64_t bytes);

}  // namespace adjoin::gc
