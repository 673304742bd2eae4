#include "runtime/tasks/team.h"

#include <utility>

#include "runtime/tasks/replay.h"

namespace adjoin::runtime {
namespace {

constexpr std::uintptr_t stack_for_tasks = std::uintptr_t{256} << 10;

// How a task ends when another has failed. The caller never sees it.
gc::Failure cancellation() { return {ADJOIN_OK, ""}; }

bool is_real(const std::optional<gc::Failure>& failure) {
  return failure && failure->status != ADJOIN_OK;
}

TaskLog& log_of(Recording& recording) {
  if (!recording.tasks) recording.tasks = std::make_unique<TaskLog>();
  return *recording.tasks;
}

}  // namespace

void Waiting::pause() noexcept {
  const auto now = std::chrono::steady_clock::now();
  if (!since_) since_ = now;
  bool is_due = false;
  {
    const Team::Away away(call_);
    is_due = call_.session.scheduler.yield(call_.host, now - *since_);
  }
  if (!is_due) return;
  const bool had_failed = call_.failure.has_value();
  void* raised = nullptr;
  if (call_.may_go_on(&raised) || had_failed) return;
  call_.attempt([&] { throw interruption(raised); });
  if (call_.team != nullptr) call_.team->cancel();
}

void Waiting::pause_or_throw() {
  pause();
  if (call_.failure)
    throw *std::exchange(call_.failure, std::nullopt);  // NOLINT(*-throw-by-value*)
  if (call_.team != nullptr) call_.team->cooperate();
}

void Waiting::finish(Job& job) noexcept {
  {
    const Team::Away away(call_);
    call_.session.scheduler.advance(job, {call_.host, call_.stack_limit});
  }
  while (!job.is_done()) pause();
}

Team::Away::Away(const Call& call) : heap_(call.team != nullptr ? call.team->heap_ : nullptr) {
  if (heap_ != nullptr) heap_->change_runners(-1);
}

Team::Away::~Away() {
  if (heap_ != nullptr) heap_->change_runners(1);
}

Team::ShadowsInUse::ShadowsInUse(Call& call, const gc::Record& record, std::byte* value)
    : team_(call.team) {
  if (team_ == nullptr) return;
  const Call::Rooted rooted(call, record, value);
  Waiting waiting(call);
  while (team_->are_shadows_in_use_.test_and_set(std::memory_order_acquire))
    waiting.pause_or_throw();
}

Team::ShadowsInUse::~ShadowsInUse() {
  if (team_ != nullptr) team_->are_shadows_in_use_.clear(std::memory_order_release);
}

Team::Team(Call& call) : root(call), log(log_of(*call.recording)) {
  root.collector();
  const Scheduler& scheduler = root.session.scheduler;
  if (root.session.has_collector() || (scheduler.threads() == 1 && !scheduler.is_hosts())) return;
  heap_ = root.heap().get();
  heap_->change_sharers(1);
  heap_->change_runners(1);
}

Team::~Team() {
  if (heap_ == nullptr) return;
  heap_->change_runners(-1);
  heap_->change_sharers(-1);
}

std::shared_ptr<Job> Team::make_job(const Call& parent, std::function<void(const Seat&)> body) {
  return std::make_shared<Job>(
      [heap = heap_, body = std::move(body)](const Seat& seat) {
        if (heap != nullptr) heap->change_runners(1);
        body(seat);
        if (heap != nullptr) heap->change_runners(-1);
      },
      parent.host);
}

void Team::add(std::int64_t id, std::shared_ptr<Spawned> task) {
  const std::scoped_lock lock(mutex_);
  spawned_[id] = std::move(task);
}

void Team::remove(std::int64_t id) {
  const std::scoped_lock lock(mutex_);
  spawned_.erase(id);
}

// A task that has not started runs on its waiter's stack. So in a chain of tasks that each wait for
// the one before, the newest would need a frame for every other, and the oldest needs none.
void Team::run_older(Call& call, std::int64_t id) noexcept {
  for (std::int64_t last = 0;;) {
    std::unique_lock lock(mutex_);
    const auto next = spawned_.upper_bound(last);
    if (next == spawned_.end() || next->first >= id) return;
    last = next->first;
    const std::shared_ptr<Job> job = next->second->job;
    lock.unlock();
    const Away away(call);
    call.session.scheduler.advance(*job, {call.host, call.stack_limit});
  }
}

void Team::join(Call& call, std::int64_t id) noexcept {
  std::unique_lock lock(mutex_);
  const auto found = spawned_.find(id);
  const std::shared_ptr<Job> job = found != spawned_.end() ? found->second->job : nullptr;
  lock.unlock();
  if (job && !job->is_done()) {
    const auto here = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
    const bool is_deep = here < call.stack_limit + stack_for_tasks;
    if (is_deep && call.locks.empty() && !call.session.scheduler.is_hosts()) run_older(call, id);
  }
  if (job) Waiting(call).finish(*job);
  if (call.children.erase(id) != 0) remove(id);
}

void Team::report(Call& task, const void* source) noexcept {
  if (!task.failure) return;
  const std::scoped_lock lock(mutex_);
  if (is_real(task.failure) && !failure_) {
    failure_ = std::move(task.failure);
    source_ = source;
  }
  task.failure.reset();
  cancel();
}

bool Team::may_go_on(Call& call, const void* source) noexcept {
  if (call.failure || !is_cancelled()) return !call.failure;
  const std::scoped_lock lock(mutex_);
  const bool is_own = failure_ && source != nullptr && source == source_;
  call.failure = is_own ? std::exchange(failure_, std::nullopt) : cancellation();
  return false;
}

void Team::cooperate() const {
  if (is_cancelled()) throw cancellation();
  if (heap_ != nullptr) heap_->cooperate();
}

void Team::watch(std::byte* address, std::int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  root.watch.check(address, bytes);
}

Replay& Team::replay() {
  if (!replay_) replay_ = std::make_unique<Replay>(*this);
  return *replay_;
}

void Team::disband() noexcept {
  if (replay_) replay_->drain();
  if (failure_ && !is_real(root.failure)) root.failure = std::exchange(failure_, std::nullopt);
}

void Team::trace(gc::Tracer& tracer) {
  if (failure_) tracer.trace(failure_->value);
  for (const auto& [id, task] : spawned_) tracer.trace(task->record, task->frame.data());
}

}  // namespace adjoin::runtime
