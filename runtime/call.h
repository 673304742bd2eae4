// The state of one running call, or of one task in it: its context, its roots, and the failure that
// is ending it.
#pragma once

#include <forward_list>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "gc/failure.h"
#include "gc/saved_structure.h"
#include "gc/zero_shadows.h"
#include "jit/contract.h"
#include "runtime/session.h"
#include "runtime/sharing.h"
#include "runtime/tasks/log.h"

namespace adjoin::runtime {

class Fiber;
class Team;
namespace checkpoint {
struct Stretch;
}

// What the forward sweep leaves for the reverse one. In split mode it belongs to the tape.
struct Recording {
  using Purpose = gc::ZeroShadows::Purpose;

  // A budget of 0 is none.
  Recording(Session& session, std::uint64_t budget, Purpose purpose = Purpose::private_shadows);

  void trace(gc::Tracer& tracer);

  const gc::Meter meter;  // for all the tapes of the call
  gc::Tape tape;
  gc::ZeroShadows private_shadows;
  gc::SavedStructure structure;
  std::unique_ptr<TaskLog> tasks;  // once there has been one
};

// A lock that a task holds, or is waiting for.
struct HeldLock {
  gc::Reference start;
  std::int64_t offset = 0;
  bool is_hosts = false;
};

// Generated code sees it as a Context, and a collector as Roots.
// NOLINTNEXTLINE(misc-multiple-inheritance)
class Call final : public jit::Context, public gc::Roots {
 public:
  // Has a value traced for as long as it lives.
  class Rooted {
   public:
    Rooted(Call& call, const gc::Record& record, std::byte* value);
    Rooted(const Rooted&) = delete;
    Rooted& operator=(const Rooted&) = delete;
    ~Rooted() { call_.rooted_ = outer_; }

   private:
    friend Call;
    Call& call_;
    const Rooted* outer_;
    const gc::Record& record_;
    std::byte* value_;
  };

  Call(Session& owner, const adjoin_call& options);
  // A task of the team's call, which is then attached to that call's heap.
  Call(Team& of, const Seat& seat);
  ~Call() override;

  // Roots the call in the host's collector, or else in `heap` if there is one.
  void attach(std::shared_ptr<gc::Heap> heap);
  // With neither, the call makes a heap when it first allocates.
  gc::Collector& collector();
  [[nodiscard]] gc::Collector* collector_if_any() const { return collector_; }
  [[nodiscard]] const std::shared_ptr<gc::Heap>& heap() const { return heap_; }

  // Makes one when the call first has a task.
  Team& make_team();
  // Releases the locks that are still held, and waits for any tasks that a failure left running.
  void finish() noexcept;

  [[nodiscard]] const gc::Meter& tape_meter() const { return recording->meter; }
  gc::Tape& new_tape();
  [[nodiscard]] const gc::Tape* latest_tape() const;
  void drop_tapes_after(const gc::Tape* latest);
  // The one that every `new_tape` of that number gives.
  gc::Tape& shared_tape(std::size_t number);
  void refuel();
  // Asks the `safepoint` hook.
  bool may_go_on(void** raised) const noexcept;
  // Makes a value outlive the call, as adjoin.h promises of results.
  void hand_over(const gc::Record& record, const std::byte* value);

  // Runs `work`, and makes what it throws the call's failure. Exceptions are thread-local state, so
  // none may be in flight when a hook runs, as hooks do when a call ends.
  template <class Work>
  bool attempt(const Work& work) noexcept {
    if (fiber != nullptr) [[unlikely]] {
      return attempt_off_fiber([](const void* erased) { (*static_cast<const Work*>(erased))(); },
                               &work);
    }
    return attempt_here(work);
  }
  template <class Work>
  bool attempt_here(const Work& work) noexcept {
    try {
      work();
      return true;
    } catch (...) {
      failure = gc::Failure::current();
      return false;
    }
  }
  // The failure, if any, with its value kept alive.
  std::optional<gc::Failure> take_failure() noexcept;

  Session& session;
  void* host;
  const bool retains_tape;
  Recording* recording = nullptr;
  gc::ZeroShadows* new_shadows = nullptr;  // while a `make_zero` runs
  Watch watch;
  std::optional<gc::Failure> failure;

  // While a checkpointed loop runs, what its tape keeps alive is counted too: arrays and objects;
  // and, as a total that only grows, the tapes of parallel loops and the needs of inner plans.
  int loops_running = 0;
  std::int64_t kept_bytes = 0;
  std::int64_t launched_bytes = 0;
  checkpoint::Stretch* stretch = nullptr;

  Team* team = nullptr;
  Fiber* fiber = nullptr;  // on which it is running now
  std::vector<HeldLock> locks;
  int rounds_running = 0;           // of the parallel loops that it has started
  std::size_t inherited_locks = 0;  // the first ones, while it runs a chunk
  std::set<std::int64_t> children;  // that it has not waited for
  std::int64_t turns = 0;           // grows with each cut, spawn and wait, its loops' chunks' too
  std::atomic_flag* stripe = nullptr;  // between `hold` and `unhold`

 private:
  void trace(gc::Tracer& tracer) override;
  bool attempt_off_fiber(void (*run)(const void*), const void* work) noexcept;

  std::unique_ptr<Team> own_team_;
  gc::Collector* collector_ = nullptr;
  std::shared_ptr<gc::Heap> heap_;
  std::forward_list<gc::Tape> tapes_;
  std::vector<std::unique_ptr<gc::Tape>> shared_tapes_;
  const Rooted* rooted_ = nullptr;
};

// The heap that a call's options name, or null. Throws ADJOIN_MISUSE if it is another session's, or
// if one is `needed` and there is no collector either.
std::shared_ptr<gc::Heap> heap_of(const Session& session, const adjoin_call& options, bool needed);

gc::Failure interruption(void* raised);

// The record of one `any`.
const gc::Record& record_of_any();

inline Call& call_of(jit::Context* context) { return *static_cast<Call*>(context); }

}  // namespace adjoin::runtime
