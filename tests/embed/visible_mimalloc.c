/* Stands in for mimalloc beside the sanitized Mote, so that AddressSanitizer sees tapes too. */
#include <mimalloc.h>
#include <stdlib.h>

void* mi_malloc(size_t size) { return malloc(size); }

void* mi_malloc_aligned(size_t size, size_t alignment) {
  void* memory = NULL;
  return posix_memalign(&memory, alignment, size) == 0 ? memory : NULL;
}

void mi_free(void* p) { free(p); }
