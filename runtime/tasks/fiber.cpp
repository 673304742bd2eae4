#include "runtime/tasks/fiber.h"

#include <sys/mman.h>

#include <utility>

#include "gc/failure.h"
#include "gc/memory.h"
#include "runtime/sanitizer.h"

#if ADJOIN_THREAD_SANITIZER
#include <sanitizer/tsan_interface.h>
#endif
#if ADJOIN_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#endif

namespace adjoin::runtime {
namespace {

// Only what is touched is ever paid for. A pullback's frames may be larger than its primal's.
constexpr std::size_t stack_bytes = std::size_t{32} << 20;
constexpr std::size_t guard_bytes = std::size_t{64} << 10;
constexpr std::size_t margin_bytes = std::size_t{256} << 10;

// AddressSanitizer must know which stack is in use, and tells where the last one lies.
void arrive_from([[maybe_unused]] Fiber::Side& last, [[maybe_unused]] void* own_frames) {
#if ADJOIN_ADDRESS_SANITIZER
  __sanitizer_finish_switch_fiber(own_frames, &last.bottom, &last.size);
#endif
}

void switch_to(Fiber::Side& from, Fiber::Side& to) {
#if ADJOIN_ADDRESS_SANITIZER
  __sanitizer_start_switch_fiber(&from.frames, to.bottom, to.size);
#endif
#if ADJOIN_THREAD_SANITIZER
  __tsan_switch_to_fiber(to.name, 0);
#endif
  swapcontext(&from.context, &to.context);
  arrive_from(to, from.frames);
}

std::byte* map_stack() {
  void* stack = mmap(nullptr, stack_bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (stack == MAP_FAILED) {
    throw gc::Failure(ADJOIN_OUT_OF_MEMORY, "out of memory: cannot make a stack for a task");
  }
  mprotect(stack, guard_bytes, PROT_NONE);
  madvise(stack, stack_bytes, MADV_NOHUGEPAGE);
  return static_cast<std::byte*>(stack);
}

}  // namespace

Fiber::Fiber() : stack_(map_stack()), inside_{.bottom = stack_, .size = stack_bytes} {
  getcontext(&inside_.context);
  inside_.context.uc_stack = {.ss_sp = stack_, .ss_size = stack_bytes};
  const auto self = static_cast<std::uintptr_t>(gc::address_of(this));
  makecontext(&inside_.context, reinterpret_cast<void (*)()>(serve), 2,
              static_cast<unsigned>(self >> 32), static_cast<unsigned>(self));
#if ADJOIN_THREAD_SANITIZER
  inside_.name = __tsan_create_fiber(0);
#endif
}

Fiber::~Fiber() {
#if ADJOIN_THREAD_SANITIZER
  __tsan_destroy_fiber(inside_.name);
#endif
#if ADJOIN_ADDRESS_SANITIZER
  // It frees its copies of a fiber's frames only when told that the fiber is left for good.
  __sanitizer_start_switch_fiber(&outside_.frames, inside_.bottom, inside_.size);
  arrive_from(outside_, inside_.frames);
  __sanitizer_start_switch_fiber(nullptr, outside_.bottom, outside_.size);
  arrive_from(inside_, outside_.frames);
  // The frames of `serve` never return, and the next mapping here must not inherit their guards.
  __asan_unpoison_memory_region(stack_ + stack_bytes - margin_bytes, margin_bytes);
#endif
  munmap(stack_, stack_bytes);
}

void Fiber::serve(unsigned high, unsigned low) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): makecontext passes only ints
  Fiber& self = *reinterpret_cast<Fiber*>((std::uintptr_t{high} << 32) | low);
  arrive_from(self.outside_, nullptr);
  for (;;) {
    self.body_();
    self.body_ = nullptr;
    self.suspend();
  }
}

bool Fiber::resume() noexcept {
  for (;;) {
#if ADJOIN_THREAD_SANITIZER
    outside_.name = __tsan_get_current_fiber();
#endif
    switch_to(outside_, inside_);
    if (errand_ == nullptr) return body_ == nullptr;
    (*std::exchange(errand_, nullptr))();
  }
}

void Fiber::suspend() noexcept { switch_to(inside_, outside_); }

void Fiber::run_outside(const std::function<void()>& work) noexcept {
  errand_ = &work;
  suspend();
}

std::uintptr_t Fiber::stack_limit() const {
  return static_cast<std::uintptr_t>(gc::address_of(stack_)) + margin_bytes;
}

}  // namespace adjoin::runtime
