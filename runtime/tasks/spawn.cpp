#include "runtime/tasks/spawn.h"

#include <algorithm>

#include "runtime/tasks/replay.h"

namespace adjoin::runtime {
namespace {

// Null for a task of another call, and for a number that is no task's.
TaskRecord* record_of(const Call& call, std::int64_t id) {
  TaskRecord* record = call.recording->tasks ? call.recording->tasks->find(id) : nullptr;
  return record != nullptr && record->pullback != nullptr ? record : nullptr;
}

void start(Call& call, jit::Run body, const TaskFrame& frame, jit::Run pullback,
           std::int64_t pullback_bytes) {
  Session& session = call.session;
  Team& team = call.make_team();
  const std::int64_t id = session.scheduler.next_id();
  const auto task = std::make_shared<Team::Spawned>(
      Team::Spawned{frame.site.frame, {frame.bytes.begin(), frame.bytes.end()}});
  TaskRecord* record = nullptr;
  if (frame.has_tape()) {
    record = &team.log.add(id, 1, session.pool, team.root.tape_meter());
    record->pullback = pullback;
    record->pullback_frame.resize(static_cast<std::size_t>(pullback_bytes));
    gc::store(task->frame.data(), &record->chunks.front().tape);
    ++call.turns;
  }
  task->job = team.make_job(
      call, [&team, &site = frame.site, body, record, own = task->frame.data()](const Seat& seat) {
        if (team.is_cancelled()) return;
        team.run_task(seat, nullptr, [&](Call& running) {
          if (body(&running, own) != 0) site.add_to(*running.failure);
        });
        if (record != nullptr) record->chunks.front().ended = ++team.log.endings;
      });
  call.children.insert(id);
  team.add(id, task);
  session.scheduler.start(task->job);
  frame.give_id(id);
}

}  // namespace

void spawn_task(Call& call, jit::Run body, const TaskFrame& frame, jit::Run pullback,
                std::int64_t pullback_bytes) noexcept {
  call.attempt([&] { start(call, body, frame, pullback, pullback_bytes); });
}

void wait_for_task(Call& call, std::int64_t id, bool is_recorded) noexcept {
  if (call.team == nullptr || id == 0) return;
  call.attempt([&] {
    call.team->join(call, id);
    TaskRecord* record = record_of(call, id);
    if (record == nullptr) return;
    if (!is_recorded) {
      throw gc::Failure(ADJOIN_UNSUPPORTED,
                        "code that is not differentiated cannot wait for a task that is. Move the "
                        "wait out of the inactive function or the rule");
    }
    ++record->waits;
    ++call.turns;
  });
  call.team->may_go_on(call);
}

void undo_wait(Call& call, std::int64_t id) noexcept {
  TaskRecord* record = record_of(call, id);
  if (record == nullptr) return;
  call.attempt([&] {
    Replay& replay = call.make_team().replay();
    if (!replay.undo_wait(id, *record)) return;
    replay.launch(call, id, *record, [record](Call& task, std::int64_t) {
      pull_back(task, record->pullback, record->pullback_frame.data(), record->chunks.front().tape);
    });
  });
}

// The task's parent waited for it, so the replay has begun.
void undo_spawn(Call& call, const TaskFrame& frame) noexcept {
  const std::int64_t id = frame.given_id();
  if (!call.team->replay().await_task(call, id)) return;
  std::ranges::copy(record_of(call, id)->pullback_frame, frame.bytes.begin());
  if (!call.retains_tape) call.attempt([&] { call.team->log.erase(id); });
}

}  // namespace adjoin::runtime
