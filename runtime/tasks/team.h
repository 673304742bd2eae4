// What the tasks of one call share: who has failed, who is running, and the turns of the reverse.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "runtime/call.h"

namespace adjoin::runtime {

class Replay;

// One wait of a task for others. The collector may run at each pause.
class Waiting {
 public:
  explicit Waiting(Call& call) : call_(call) {}

  // If the host interrupts, the call has a failure afterwards, and its team is cancelled.
  void pause() noexcept;
  // The same for a wait that can be given up. Throws the failure, or that of being cancelled.
  void pause_or_throw();
  // Returns once the job is done, whatever has failed.
  void finish(Job& job) noexcept;

 private:
  Call& call_;
  std::optional<std::chrono::steady_clock::time_point> since_;
};

class Team {
 public:
  // The thread is not running the call's code, so the others need not wait for it to collect.
  class Away {
   public:
    explicit Away(const Call& call);
    Away(const Away&) = delete;
    Away& operator=(const Away&) = delete;
    ~Away();

   private:
    gc::Heap* heap_;
  };

  // Keeps other tasks from the private shadows. It may collect, and traces the value meanwhile.
  class ShadowsInUse {
   public:
    ShadowsInUse(Call& call, const gc::Record& record, std::byte* value);
    ShadowsInUse(const ShadowsInUse&) = delete;
    ShadowsInUse& operator=(const ShadowsInUse&) = delete;
    ~ShadowsInUse();

   private:
    Team* team_;
  };

  // A task that `spawn` started, until its parent has waited for it.
  struct Spawned {
    const gc::Record& record;
    std::vector<std::byte> frame;
    std::shared_ptr<Job> job;
  };

  explicit Team(Call& call);
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team();

  // `body` runs as one of the team's threads.
  std::shared_ptr<Job> make_job(const Call& parent, std::function<void(const Seat&)> body);
  // Runs `body` as a task of its own, and reports its failure as `source`'s.
  template <class Body>
  void run_task(const Seat& seat, const void* source, const Body& body) noexcept {
    Call task(*this, seat);
    if (task.attempt([&] { task.attach(root.heap()); })) body(task);
    task.finish();
    report(task, source);
  }

  void add(std::int64_t id, std::shared_ptr<Spawned> task);
  void remove(std::int64_t id);
  // Waits for a spawned task, unless it is unknown, and so has ended.
  void join(Call& call, std::int64_t id) noexcept;

  void cancel() { is_cancelled_ = true; }
  [[nodiscard]] bool is_cancelled() const { return is_cancelled_.load(std::memory_order_relaxed); }
  // Takes a task's failure, keeps it if it is the first, and cancels the rest.
  void report(Call& task, const void* source) noexcept;
  // Gives whether the call may go on. If not, it has a failure: that of `source`, if that was
  // first.
  bool may_go_on(Call& call, const void* source = nullptr) noexcept;
  // A safepoint. Throws if the team is cancelled.
  void cooperate() const;

  void watch(std::byte* address, std::int64_t bytes);
  // The root makes it, before any other task can need it.
  Replay& replay();
  // Waits for what is left, and gives the root the first failure.
  void disband() noexcept;
  void trace(gc::Tracer& tracer);

  Call& root;
  TaskLog& log;

 private:
  void run_older(Call& call, std::int64_t id) noexcept;

  gc::Heap* heap_ = nullptr;  // if threads share it
  alignas(gc::cache_line) std::atomic<bool> is_cancelled_ = false;
  alignas(gc::cache_line) std::mutex mutex_;
  std::atomic_flag are_shadows_in_use_;
  std::optional<gc::Failure> failure_;
  const void* source_ = nullptr;
  std::map<std::int64_t, std::shared_ptr<Spawned>> spawned_;
  std::unique_ptr<Replay> replay_;
};

}  // namespace adjoin::runtime
