#include "tests/faults/failing_heap.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <new>

#include "runtime/sanitizer.h"

#if ADJOIN_ADDRESS_SANITIZER
#include <sanitizer/lsan_interface.h>
#endif

namespace adjoin::testing {
namespace {

std::atomic<std::int64_t> live = 0;
std::atomic<std::int64_t> counted = 0;
std::atomic<std::int64_t> first_to_fail = INT64_MAX;
std::atomic<bool> stays_short = false;
std::atomic<bool> may_leak = false;

void* try_allocate(std::size_t bytes, std::align_val_t alignment = {}) noexcept {
  const std::int64_t number = counted++;
  if (stays_short ? number >= first_to_fail : number == first_to_fail) return nullptr;
  void* memory = nullptr;
  const std::size_t aligned_to = std::max<std::size_t>(static_cast<std::size_t>(alignment), 16);
  if (posix_memalign(&memory, aligned_to, std::max<std::size_t>(bytes, 1)) != 0) return nullptr;
  ++live;
#if ADJOIN_ADDRESS_SANITIZER
  if (may_leak) __lsan_ignore_object(memory);
#endif
  return memory;
}

void* allocate(std::size_t bytes, std::align_val_t alignment = {}) {
  void* memory = try_allocate(bytes, alignment);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

void release(void* memory) noexcept {
  if (memory != nullptr) --live;
  std::free(memory);
}

}  // namespace

std::int64_t live_allocations() { return live; }

Shortage::Shortage(std::int64_t number, bool for_good) {
  counted = 0;
  stays_short = for_good;
  first_to_fail = number;
}
Shortage::~Shortage() { first_to_fail = INT64_MAX; }
std::int64_t Shortage::allocations() { return counted; }

LeaksAllowed::LeaksAllowed() { may_leak = true; }
LeaksAllowed::~LeaksAllowed() { may_leak = false; }

}  // namespace adjoin::testing

namespace heap = adjoin::testing;
using Size = std::size_t;
using Alignment = std::align_val_t;
using NoThrow = const std::nothrow_t&;

// NOLINTBEGIN(readability-named-parameter, readability-inconsistent-declaration-parameter-name)
#define ADJOIN_REPLACE(New, Delete)                                                              \
  void* operator New(Size n) { return heap::allocate(n); }                                       \
  void* operator New(Size n, Alignment a) { return heap::allocate(n, a); }                       \
  void* operator New(Size n, NoThrow) noexcept { return heap::try_allocate(n); }                 \
  void* operator New(Size n, Alignment a, NoThrow) noexcept { return heap::try_allocate(n, a); } \
  void operator Delete(void* p) noexcept { heap::release(p); }                                   \
  void operator Delete(void* p, Size) noexcept { heap::release(p); }                             \
  void operator Delete(void* p, Alignment) noexcept { heap::release(p); }                        \
  void operator Delete(void* p, Size, Alignment) noexcept { heap::release(p); }
ADJOIN_REPLACE(new, delete)
ADJOIN_REPLACE(new[], delete[])
// NOLINTEND(readability-named-parameter, readability-inconsistent-declaration-parameter-name)
