#include "runtime/tasks/scheduler.h"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>
#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <charconv>
#include <chrono>
#include <cstdlib>
#include <optional>
#include <string_view>
#include <thread>

#include "runtime/native_stack.h"
#include "runtime/session.h"

namespace adjoin::runtime {
namespace {

constexpr std::uint64_t most_threads = 1024;
constexpr std::chrono::microseconds spin_for{20};
constexpr std::chrono::microseconds yield_for{1000};
constexpr std::chrono::microseconds nap{100};

// oneTBB's threads belong to the process, and the child of a fork has none of them.
std::atomic<bool> is_forked = false;
const int fork_watch = pthread_atfork(nullptr, nullptr, [] { is_forked = true; });

std::uint64_t cores() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return std::thread::hardware_concurrency();
}

std::uint64_t choose_threads(const adjoin_hooks& hooks, const adjoin_session_options& options) {
  if (options.threads != 0) return options.threads;
  // Its collector would not know to stop our threads.
  if (hooks.allocate != nullptr && hooks.spawn == nullptr) return 1;
  const char* given = secure_getenv("ADJOIN_NUM_THREADS");
  if (given == nullptr || *given == '\0') return cores();
  std::uint64_t number = 0;
  const char* end = given + std::string_view(given).size();
  if (std::from_chars(given, end, number).ptr == end && number > 0) return number;
  store::Warner{options.warn, options.data}.once(
      "ADJOIN_NUM_THREADS", "ADJOIN_NUM_THREADS is ignored: give a positive whole number");
  return cores();
}

void warn_of_no_threads(const store::Warner& warner) noexcept {
  try {
    warner.once("threads", "cannot start a thread, so this session's tasks run one after another");
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): there is no way to say it
  }
}

}  // namespace

void Job::run(void* job, const adjoin_call* call) noexcept {
  Job& self = *static_cast<Job*>(job);
  adjoin_call given{.host = self.host_};
  if (call != nullptr) std::memcpy(&given, call, std::min(call->size, sizeof given));
  self.run_unless_taken({given.host, stack_limit(given.stack_limit)});
}

void Job::run_unless_taken(const Seat& seat) noexcept {
  if (is_taken_.test() || is_taken_.test_and_set()) return;
  body_(seat);
  is_done_.store(true, std::memory_order_release);
}

struct Scheduler::Arena {
  explicit Arena(std::int64_t threads) : arena(static_cast<int>(threads)) {
    // This limit is the whole process's, so it is touched only to raise it.
    if (std::cmp_greater(threads, cores())) {
      limit.emplace(tbb::global_control::max_allowed_parallelism, threads);
    }
  }

  std::optional<tbb::global_control> limit;
  tbb::task_arena arena;
};

Scheduler::Scheduler(const adjoin_hooks& hooks, const adjoin_session_options& options)
    : hooks_(hooks),
      warner_{options.warn, options.data},
      threads_(static_cast<std::int64_t>(
          std::clamp<std::uint64_t>(choose_threads(hooks, options), 1, most_threads))) {}

Scheduler::~Scheduler() {
  // NOLINTNEXTLINE(bugprone-unused-return-value)
  if (is_forked || is_broken_) static_cast<void>(arena_.release());
}

std::int64_t Scheduler::threads() const { return is_forked && !is_hosts() ? 1 : threads_; }

void Scheduler::start(const std::shared_ptr<Job>& job) noexcept {
  if (is_hosts()) {
    job->task_ = hooks_.spawn(job->host_, Job::run, job.get());
    job->is_hosts_ = job->task_ != nullptr;
    return;
  }
  if (threads() == 1 || is_broken_) return;
  bool has_arena = false;
  try {
    std::call_once(started_, [&] { arena_ = std::make_unique<Arena>(threads_); });
    has_arena = true;
    arena_->arena.enqueue([job] { Job::run(job.get(), nullptr); });
  } catch (const std::exception&) {
    // Its waiter will run the job. An arena that could not start a thread would block the next.
    if (has_arena && !is_broken_.exchange(true)) warn_of_no_threads(warner_);
  }
}

void Scheduler::advance(Job& job, const Seat& seat) const noexcept {
  if (!job.is_hosts_) return job.run_unless_taken(seat);
  if (void* task = job.task_.exchange(nullptr)) hooks_.wait(seat.host, task);
}

bool Scheduler::yield(void* host, std::chrono::nanoseconds waited) const noexcept {
  if (waited < spin_for) {
    __builtin_ia32_pause();
    return false;
  }
  if (is_hosts()) hooks_.wait(host, nullptr);
  waited < yield_for ? std::this_thread::yield() : std::this_thread::sleep_for(nap);
  return waited >= yield_for || hooks_.allocate != nullptr;
}

std::atomic_flag& Scheduler::stripe(const std::byte* address) {
  return stripes_[static_cast<std::size_t>(gc::address_of(address)) % stripes_.size()].is_held;
}

}  // namespace adjoin::runtime
