// Asks the thread library where the stack ends, and starts a thread when that is too near.
#include "runtime/native_stack.h"

#include <pthread.h>

#include <algorithm>
#include <exception>

#include "gc/failure.h"

namespace adjoin::runtime {
namespace {

constexpr std::uintptr_t kibibyte = 1024;
// What is assumed of a stack that the host made itself, and did not describe.
constexpr std::uintptr_t unknown_stack = 48 * kibibyte;
// With no limit set, the main thread's stack is said to reach as far as the next mapping.
constexpr std::uintptr_t largest_stack = std::uintptr_t{1} << 30;

struct Bounds {
  std::uintptr_t low = 0;
  std::uintptr_t high = 0;
};

Bounds ask_bounds() {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return {};
  void* low = nullptr;
  std::size_t size = 0;
  pthread_attr_getstack(&attributes, &low, &size);
  pthread_attr_destroy(&attributes);
  const std::uintptr_t high = reinterpret_cast<std::uintptr_t>(low) + size;
  return {high - std::min(size, largest_stack), high};
}

std::uintptr_t stack_pointer() {
  return reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
}

// Asking reads a file, for the main thread. The answer is a fact about the thread, and is not kept
// in use across a hook.
[[gnu::noinline]] std::uintptr_t stack_left() {
  thread_local const Bounds bounds = ask_bounds();
  const std::uintptr_t here = stack_pointer();
  return bounds.low < here && here < bounds.high ? here - bounds.low : unknown_stack;
}

struct StackJob {
  const std::function<void()>* work;
  std::exception_ptr thrown;
};

void* run_job(void* argument) {
  StackJob& job = *static_cast<StackJob*>(argument);
  try {
    (*job.work)();
  } catch (...) {
    job.thrown = std::current_exception();
  }
  return nullptr;
}

}  // namespace

std::uintptr_t stack_limit(const void* lowest) {
  const std::uintptr_t here = stack_pointer();
  const std::uintptr_t end =
      lowest != nullptr ? reinterpret_cast<std::uintptr_t>(lowest) : here - stack_left();
  return end + std::clamp((here - end) / 4, 24 * kibibyte, 256 * kibibyte);
}

void with_stack(std::size_t bytes, const std::function<void()>& work) {
  if (stack_left() >= bytes) {
    work();
    return;
  }
  StackJob job{&work, nullptr};
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, bytes);
  pthread_t thread{};
  const int refused = pthread_create(&thread, &attributes, run_job, &job);
  pthread_attr_destroy(&attributes);
  if (refused != 0) {
    throw gc::Failure(ADJOIN_OUT_OF_MEMORY, "out of memory: cannot start a thread to compile on");
  }
  pthread_join(thread, nullptr);
  if (job.thrown) std::rethrow_exception(job.thrown);
}

}  // namespace adjoin::runtime
