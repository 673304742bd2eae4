// Stands in for mimalloc, so that a sanitizer sees tapes too, and a test can make them fail.
#pragma GCC visibility push(default)
#include <mimalloc.h>
#pragma GCC visibility pop

#include <cstdlib>
#include <new>

namespace {
constexpr std::align_val_t cache_line{64};
}  // namespace

void* mi_malloc(size_t size) noexcept { return operator new(size, cache_line, std::nothrow); }

void* mi_malloc_aligned(size_t size, size_t alignment) noexcept {
  if (std::align_val_t{alignment} > cache_line) std::abort();
  return mi_malloc(size);
}

void mi_free(void* p) noexcept { operator delete(p, cache_line); }
