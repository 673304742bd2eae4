#include "tests/faults/failing_heap.h"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <new>
#include <string_view>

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
std::atomic<bool> starves_tbb = false;
std::atomic<bool> may_leak = false;

bool is_in_tbb(const void* caller) {
  Dl_info found{};
  return dladdr(caller, &found) != 0 &&
         std::string_view(found.dli_fname).find("libtbb") != std::string_view::npos;
}

void* try_allocate(const void* caller, std::size_t bytes,
                   std::align_val_t alignment = {}) noexcept {
  const std::int64_t number = counted++;
  const bool is_due = stays_short ? number >= first_to_fail : number == first_to_fail;
  if ((is_due || starves_tbb) && is_in_tbb(caller) == starves_tbb) return nullptr;
  void* memory = nullptr;
  const std::size_t aligned_to = std::max<std::size_t>(static_cast<std::size_t>(alignment), 16);
  if (posix_memalign(&memory, aligned_to, std::max<std::size_t>(bytes, 1)) != 0) return nullptr;
  ++live;
#if ADJOIN_ADDRESS_SANITIZER
  if (may_leak) __lsan_ignore_object(memory);
#endif
  return memory;
}

void* allocate(const void* caller, std::size_t bytes, std::align_val_t alignment = {}) {
  void* memory = try_allocate(caller, bytes, alignment);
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

void starve_tbb(bool starves) { starves_tbb = starves; }

LeaksAllowed::LeaksAllowed() {
  may_leak = true;
#if ADJOIN_ADDRESS_SANITIZER
  __lsan_disable();  // for what this thread takes straight from malloc
#endif
}

LeaksAllowed::~LeaksAllowed() {
  may_leak = false;
#if ADJOIN_ADDRESS_SANITIZER
  __lsan_enable();
#endif
}

}  // namespace adjoin::testing

namespace heap = adjoin::testing;
using Size = std::size_t;
using Alignment = std::align_val_t;
using NoThrow = const std::nothrow_t&;

// NOLINTBEGIN(*-named-parameter, *-declaration-parameter-name, *-macro-parentheses)
#define ADJOIN_CALLER __builtin_return_address(0)
#define ADJOIN_REPLACE(New, Delete)                                                             \
  void* operator New(Size n) { return heap::allocate(ADJOIN_CALLER, n); }                       \
  void* operator New(Size n, Alignment a) { return heap::allocate(ADJOIN_CALLER, n, a); }       \
  void* operator New(Size n, NoThrow) noexcept { return heap::try_allocate(ADJOIN_CALLER, n); } \
  void* operator New(Size n, Alignment a, NoThrow) noexcept {                                   \
    return heap::try_allocate(ADJOIN_CALLER, n, a);                                             \
  }                                                                                             \
  void operator Delete(void* p) noexcept { heap::release(p); }                                  \
  void operator Delete(void* p, Size) noexcept { heap::release(p); }                            \
  void operator Delete(void* p, Alignment) noexcept { heap::release(p); }                       \
  void operator Delete(void* p, Size, Alignment) noexcept { heap::release(p); }
ADJOIN_REPLACE(new, delete)
ADJOIN_REPLACE(new[], delete[])
// NOLINTEND(*-named-parameter, *-declaration-parameter-name, *-macro-parentheses)
