// Hands jobs to the host's scheduler, or else to oneTBB.
//
// A thread that waits inside oneTBB runs other work meanwhile, which deadlocks if that wants a lock
// or a task that is lower on its stack. So jobs are only ever enqueued there. Whoever needs one
// that has not started runs it, and otherwise polls.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>

#include "abi/adjoin.h"
#include "gc/memory.h"
#include "runtime/store/settings.h"

namespace adjoin::runtime {

// Where a job runs.
struct Seat {
  void* host = nullptr;
  std::uintptr_t stack_limit = 0;
};

class Job {
 public:
  Job(std::function<void(const Seat&)> body, void* host) : body_(std::move(body)), host_(host) {}

  [[nodiscard]] bool is_done() const { return is_done_.load(std::memory_order_acquire); }

 private:
  friend class Scheduler;

  static void run(void* job, const adjoin_call* call) noexcept;
  void run_unless_taken(const Seat& seat) noexcept;

  std::function<void(const Seat&)> body_;  // which does not throw
  void* host_;
  std::atomic_flag is_taken_;
  std::atomic<bool> is_done_ = false;
  bool is_hosts_ = false;
  std::atomic<void*> task_ = nullptr;  // the host's, until someone waits for it
};

// Any thread may use it.
class Scheduler {
 public:
  Scheduler(const adjoin_hooks& hooks, const adjoin_session_options& options);
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  ~Scheduler();

  [[nodiscard]] std::int64_t threads() const;
  [[nodiscard]] bool is_hosts() const { return hooks_.spawn != nullptr; }

  // A job that no other thread can be given stays for `advance`. It must be done before it is
  // freed.
  void start(const std::shared_ptr<Job>& job) noexcept;
  // Runs the job here, or has the host wait for it, unless another thread is doing either.
  void advance(Job& job, const Seat& seat) const noexcept;
  // Lets other tasks run, the more so the longer one has waited. Gives whether a safepoint is due.
  bool yield(void* host, std::chrono::nanoseconds waited) const noexcept;

  // Numbers tasks from 1, so that one of an earlier call is known to have ended.
  std::int64_t next_id() { return ++last_id_; }
  [[nodiscard]] std::int64_t last_id() const { return last_id_; }

  // The flag that `hold` sets for a cell.
  std::atomic_flag& stripe(const std::byte* address);

 private:
  struct Arena;
  struct alignas(gc::cache_line) Stripe {
    std::atomic_flag is_held;
  };

  const adjoin_hooks& hooks_;
  store::Warner warner_;
  std::int64_t threads_;
  std::once_flag started_;
  std::atomic<bool> is_broken_ = false;
  std::unique_ptr<Arena> arena_;
  std::atomic<std::int64_t> last_id_ = 0;
  std::array<Stripe, 61> stripes_{};
};

}  // namespace adjoin::runtime
