#include "runtime/tasks/locks.h"

#include <algorithm>
#include <atomic>
#include <ranges>

#include "runtime/tasks/team.h"

namespace adjoin::runtime {
namespace {

std::byte* address_of(const HeldLock& lock) { return lock.start.data + lock.offset; }

std::atomic_ref<std::int64_t> word_of(const HeldLock& lock) {
  return std::atomic_ref(*reinterpret_cast<std::int64_t*>(address_of(lock)));
}

auto same_as(const HeldLock& lock) {
  return [&lock](const HeldLock& other) {
    return other.is_hosts == lock.is_hosts && address_of(other) == address_of(lock);
  };
}

[[noreturn]] void fail_in_host(const char* action, void* raised) {
  gc::Failure failure(ADJOIN_PROGRAM_FAILED,
                      std::string("the host failed to ") + action + " a lock", raised);
  failure.code = ADJOIN_CODE_HOST;
  throw failure;  // NOLINT(misc-throw-by-value-catch-by-reference)
}

void require_hooks(const Call& call, const HeldLock& lock) {
  if (!lock.is_hosts || call.session.hooks.try_lock != nullptr) return;
  throw gc::Failure(ADJOIN_MISUSE,
                    "the program uses the host's locks, but the session has no `try_lock` hook");
}

// Tries the last in the task's list, where a collector keeps it up to date.
bool try_last(Call& call, bool is_patient) {
  const HeldLock& lock = call.locks.back();
  if (!lock.is_hosts) {
    std::int64_t free = 0;
    return std::ranges::count_if(call.locks, same_as(lock)) > 1 ||
           (word_of(lock).load(std::memory_order_relaxed) == 0 &&
            word_of(lock).compare_exchange_strong(free, 1, std::memory_order_acquire));
  }
  int taken = 0;
  void* raised = nullptr;
  std::optional<Team::Away> away;
  if (is_patient) away.emplace(call);
  if (call.session.hooks.try_lock(call.host, lock.start.data, is_patient ? 1 : 0, &taken,
                                  &raised) != 0) {
    fail_in_host("take", raised);
  }
  return taken != 0;
}

// Gives whether that succeeded. The lock is no longer in the task's list.
bool let_go(const Call& call, const HeldLock& lock, void** raised) noexcept {
  if (lock.is_hosts) return call.session.hooks.unlock(call.host, lock.start.data, raised) == 0;
  if (std::ranges::none_of(call.locks, same_as(lock))) {
    word_of(lock).store(0, std::memory_order_release);
  }
  return true;
}

}  // namespace

bool take_lock(Call& call, const HeldLock& lock, bool waits) {
  require_hooks(call, lock);
  call.locks.push_back(lock);
  try {
    for (Waiting waiting(call); !try_last(call, waits); waiting.pause_or_throw()) {
      if (waits) continue;
      call.locks.pop_back();
      return false;
    }
  } catch (...) {
    call.locks.pop_back();
    throw;
  }
  return true;
}

void release_lock(Call& call, const HeldLock& lock) {
  require_hooks(call, lock);
  const auto latest = std::ranges::find_if(std::views::reverse(call.locks), same_as(lock));
  if (latest != call.locks.rend()) {
    call.locks.erase(latest.base() - 1);
  } else if (!lock.is_hosts) {
    throw gc::Failure(ADJOIN_MISUSE, "this task does not hold the lock that it releases");
  }
  void* raised = nullptr;
  if (!let_go(call, lock, &raised)) fail_in_host("release", raised);
}

void release_locks(Call& call, std::size_t kept) noexcept {
  while (call.locks.size() > kept) {
    const HeldLock lock = call.locks.back();
    call.locks.pop_back();
    void* ignored = nullptr;
    let_go(call, lock, &ignored);
  }
}

}  // namespace adjoin::runtime
