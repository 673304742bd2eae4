#include "tests/tasks/hosts.h"

#include <mutex>
#include <thread>

#include "runtime/sanitizer.h"

namespace adjoin::testing {
namespace {

ThreadHost& host_of(void* host) { return *static_cast<ThreadHost*>(host); }

void* spawn(void* host, void (*run)(void*, const adjoin_call*), void* job) {
  if (host_of(host).refuses) return nullptr;
  ++host_of(host).spawned;
  return new std::thread(run, job, nullptr);
}

void wait(void* host, void* task) {
  if (task == nullptr) return std::this_thread::yield();
  const std::unique_ptr<std::thread> thread(static_cast<std::thread*>(task));
  thread->join();
  ++host_of(host).waited;
}

int try_lock(void* host, void* lock, int /*patient*/, int* taken, void** /*raised*/) {
  *taken = static_cast<std::mutex*>(lock)->try_lock() ? 1 : 0;
  host_of(host).locks_held += *taken;
  return 0;
}

int unlock(void* host, void* lock, void** /*raised*/) {
  --host_of(host).locks_held;
  static_cast<std::mutex*>(lock)->unlock();
  return 0;
}

int safepoint(void* host, void** /*raised*/) {
  if (host_of(host).safepoints_left < 0) return 0;
  return host_of(host).safepoints_left-- == 0 ? 1 : 0;
}

Session make_session(ThreadHost& host, adjoin_hooks hooks, bool schedules, std::uint64_t threads) {
  hooks.size = sizeof hooks;
  hooks.tape_bytes = [](void* data, std::int64_t change) { host_of(data).tape_bytes += change; };
  hooks.safepoint = safepoint;
  hooks.spawn = schedules ? spawn : nullptr;
  hooks.wait = schedules ? wait : nullptr;
  hooks.try_lock = try_lock;
  hooks.unlock = unlock;
  return Session::with(
      {.size = sizeof(adjoin_session_options), .hooks = &hooks, .data = &host, .threads = threads});
}

}  // namespace

std::vector<Scheduling> schedulings(ThreadHost& host, const adjoin_hooks& more) {
  std::vector<Scheduling> all{{"the host's threads", make_session(host, more, true, 3)}};
  if (ADJOIN_THREAD_SANITIZER != 0) return all;
  for (const std::uint64_t threads : {1, 2, 8}) {
    all.push_back(
        {"oneTBB with " + std::to_string(threads), make_session(host, more, false, threads)});
  }
  return all;
}

}  // namespace adjoin::testing
