// Runs the pullbacks of tasks that must take turns.
//
// Each is a *strand*, on a fiber. One that needs a cut or another task that has not come yet is
// parked, and its thread takes any that is ready, or else ends its job. So a job never waits. The
// root has no fiber: when it has to wait, it runs strands itself.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "runtime/tasks/fiber.h"
#include "runtime/tasks/team.h"

namespace adjoin::runtime {

class Replay {
 public:
  // Runs the pullback of one chunk of a record, and leaves any failure in the call.
  using Body = std::function<void(Call&, std::int64_t chunk)>;

  explicit Replay(Team& team);
  Replay(const Replay&) = delete;
  Replay& operator=(const Replay&) = delete;
  ~Replay();

  // These two are called off any fiber, and may throw.
  void launch(Call& call, std::int64_t id, const TaskRecord& record, Body body);
  // Gives whether that was the last of the waits for a spawned task.
  bool undo_wait(std::int64_t id, const TaskRecord& record);

  // These give whether the call may go on. If it may not, a loop's chunks have ended all the same,
  // since they use their launcher's frame.
  bool pass_cut(Call& call, std::int64_t stamp) noexcept;
  bool await_task(Call& call, std::int64_t id) noexcept;
  bool await_loop(Call& call, std::int64_t id, const TaskRecord& record) noexcept;

  // The root waits for all strands and jobs to end.
  void drain() noexcept;

 private:
  struct Wait {
    enum class For : std::uint8_t { cut, task, loop, everything };
    For kind = For::cut;
    std::int64_t number = 0;  // a stamp or an id

    auto operator<=>(const Wait&) const = default;
  };
  struct Stack : Fiber {
    Wait wait;  // for which it last suspended
    std::unique_ptr<Stack> next_spare;
  };
  struct Launched {
    const TaskRecord* record = nullptr;
    Body body;
    std::int64_t left = 0;  // of its chunks
  };
  struct Strand {
    std::int64_t id = 0;
    Launched* launched = nullptr;
    std::int64_t chunk = 0;
    std::unique_ptr<Stack> stack;
    std::unique_ptr<Call> call;
  };
  // A strand moves between these without allocating.
  using Strands = std::multimap<Wait, Strand>;
  using Lock = std::unique_lock<std::mutex>;

  void await(Call& call, Wait wait, Lock& lock) noexcept;
  void drive(Wait wait, Lock& lock) noexcept;
  void serve(const Seat& seat) noexcept;
  void recruit(Call& call, Lock& lock) noexcept;
  [[nodiscard]] bool has_come(Wait wait) const;
  bool wake(Wait wait);
  Strands::node_type take();
  void run(Strands::node_type node, const Seat& seat, Lock& lock) noexcept;
  bool advance(Strand& strand, const Seat& seat) noexcept;

  Team& team_;
  std::mutex mutex_;
  std::int64_t turn_;  // the stamp of the next cut
  std::unordered_map<std::int64_t, Launched> launched_;
  std::unordered_map<std::int64_t, std::int64_t> undone_waits_;

  Strands unstarted_;  // by when they ended in the forward sweep
  Strands parked_;
  Strands ready_;
  std::unique_ptr<Stack> spare_;
  std::int64_t live_ = 0;     // the strands that have started, and not ended
  std::int64_t running_ = 1;  // strands, and the root unless it is waiting
  std::int64_t servers_ = 0;  // jobs that may yet take a strand
  std::list<std::shared_ptr<Job>> jobs_;
};

}  // namespace adjoin::runtime
