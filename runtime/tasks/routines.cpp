#include "runtime/tasks/routines.h"

#include <thread>

#include "runtime/tasks/locks.h"
#include "runtime/tasks/loop.h"
#include "runtime/tasks/replay.h"
#include "runtime/tasks/spawn.h"

namespace adjoin::runtime {
namespace {

using ir::Flag;
using jit::Context;
using jit::Run;
using jit::Site;

constexpr int spins_for_stripe = 100;

int status_of(Call& call, const Site& site) {
  if (!call.failure) return 0;
  site.add_to(*call.failure);
  return 1;
}

int parallel(Context* context, const Site* site, Run chunk, std::byte* frame) noexcept {
  run_loop(call_of(context), chunk, {*site, frame});
  return status_of(call_of(context), *site);
}

int spawn(Context* context, const Site* site, Run body, std::byte* frame, Run pullback,
          std::int64_t pullback_bytes) noexcept {
  Call& call = call_of(context);
  if (site->info->flags.has(Flag::reverse)) {
    undo_spawn(call, {*site, frame});
  } else {
    spawn_task(call, body, {*site, frame}, pullback, pullback_bytes);
  }
  return status_of(call, *site);
}

int wait(Context* context, const Site* site, std::int64_t id) noexcept {
  Call& call = call_of(context);
  const ir::Flags flags = site->info->flags;
  flags.has(Flag::reverse) ? undo_wait(call, id)
                           : wait_for_task(call, id, flags.has(Flag::augmented));
  return status_of(call, *site);
}

int lock(Context* context, const Site* site, void* owner, std::byte* start, std::int64_t offset,
         bool* taken) noexcept {
  Call& call = call_of(context);
  const HeldLock held{{owner, start}, offset, site->info->flags.has(Flag::host)};
  const ir::Opcode code = site->info->opcode;
  call.attempt([&] {
    if (code == ir::Opcode::unlock) return release_lock(call, held);
    *taken = take_lock(call, held, code == ir::Opcode::lock);
  });
  return status_of(call, *site);
}

void unlock_all(Context* context) noexcept {
  Call& call = call_of(context);
  call.attempt([&] { release_locks(call, call.inherited_locks); });
}

std::int64_t threads(Context* context) noexcept {
  return call_of(context).session.scheduler.threads();
}

std::int64_t children(Context* context) noexcept {
  return call_of(context).session.scheduler.last_id();
}

std::int64_t child(Context* context, std::int64_t last_earlier) noexcept {
  const std::set<std::int64_t>& all = call_of(context).children;
  const auto oldest = all.upper_bound(last_earlier);
  return oldest != all.end() ? *oldest : 0;
}

// Before a call's first task there is nothing to order, and the stamp is 0.
std::int64_t cut(Context* context) noexcept {
  Call& call = call_of(context);
  if (call.team == nullptr) return 0;
  ++call.turns;
  return call.team->log.stamps.fetch_add(1, std::memory_order_relaxed) + 1;
}

int pass_cut(Context* context, const Site* site, std::int64_t stamp) noexcept {
  Call& call = call_of(context);
  if (stamp == 0) return 0;
  if (call.fiber != nullptr || call.attempt([&] { call.make_team().replay(); })) {
    call.team->replay().pass_cut(call, stamp);
  }
  return status_of(call, *site);
}

void alone(Context* context) noexcept {
  const Team* team = call_of(context).team;
  if (team != nullptr && !team->log.is_serial) team->log.is_serial = true;
}

// Nothing between this and `unhold` can fail, collect or wait.
void hold(Context* context, const std::byte* address) noexcept {
  Call& call = call_of(context);
  call.stripe = &call.session.scheduler.stripe(address);
  for (int spins = 0; call.stripe->test(std::memory_order_relaxed) ||
                      call.stripe->test_and_set(std::memory_order_acquire);) {
    spins < spins_for_stripe ? static_cast<void>(++spins) : std::this_thread::yield();
  }
}

void unhold(Context* context) noexcept {
  call_of(context).stripe->clear(std::memory_order_release);
}

}  // namespace

void add_task_routines(jit::Routines& routines) {
  routines.parallel = parallel;
  routines.spawn = spawn;
  routines.wait = wait;
  routines.pass_cut = pass_cut;
  routines.lock = lock;
  routines.unlock_all = unlock_all;
  routines.threads = threads;
  routines.children = children;
  routines.child = child;
  routines.cut = cut;
  routines.alone = alone;
  routines.hold = hold;
  routines.unhold = unhold;
}

}  // namespace adjoin::runtime
