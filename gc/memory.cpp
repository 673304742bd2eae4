// mimalloc is opened rather than linked: its library also defines malloc and operator new, and
// would replace those of the host's process.
#include "gc/memory.h"

#include <dlfcn.h>
#include <mimalloc.h>
#include <sys/mman.h>

#include <bit>
#include <filesystem>
#include <string>
#include <utility>

#include "gc/budget.h"
#include "gc/failure.h"

namespace adjoin::gc {
namespace {

constexpr std::size_t pooled_from = std::size_t{64} << 10;
constexpr std::size_t huge_page = std::size_t{2} << 20;
constexpr std::size_t between_checks = std::size_t{64} << 20;

struct Mimalloc {
  decltype(&mi_malloc) malloc;
  decltype(&mi_malloc_aligned) malloc_aligned;
  decltype(&mi_free) free;
};

// A copy beside this library comes first, so that a package can ship one.
void* open_library() {
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&open_library), &self);
  const std::filesystem::path own(self.dli_fname != nullptr ? self.dli_fname : "");
  for (const std::filesystem::path& folder : {own.parent_path(), std::filesystem::path()}) {
    for (const char* name : {"libmimalloc.so.2", "libmimalloc.so.3"}) {
      void* library = dlopen((folder / name).c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
      if (library != nullptr) return library;
    }
  }
  throw Failure(ADJOIN_INTERNAL,
                "cannot open libmimalloc.so.2: install mimalloc, or put it beside libadjoin.so");
}

template <class Function>
Function find(void* library, const char* name) {
  void* address = dlsym(library, name);
  if (address == nullptr) throw Failure(ADJOIN_INTERNAL, std::string("mimalloc lacks ") + name);
  return reinterpret_cast<Function>(address);
}

const Mimalloc& mimalloc() {
  static const Mimalloc functions = [] {
    void* library = open_library();
    return Mimalloc{find<decltype(&mi_malloc)>(library, "mi_malloc"),
                    find<decltype(&mi_malloc_aligned)>(library, "mi_malloc_aligned"),
                    find<decltype(&mi_free)>(library, "mi_free")};
  }();
  return functions;
}

// Eight sizes to each doubling, so that requests of about one size can trade blocks.
std::size_t size_class(std::size_t bytes) {
  const std::size_t step = std::bit_floor(bytes) / 8;
  return (bytes + step - 1) / step * step;
}

std::byte* allocate(std::size_t bytes) {
  if (bytes < Pool::aligned_from) return static_cast<std::byte*>(mimalloc().malloc(bytes));
  auto* start = static_cast<std::byte*>(mimalloc().malloc_aligned(bytes, cache_line));
  if (start != nullptr && bytes >= 2 * huge_page) {
    const std::size_t skipped = static_cast<std::size_t>(-address_of(start)) % huge_page;
    madvise(start + skipped, (bytes - skipped) / huge_page * huge_page, MADV_HUGEPAGE);
  }
  return start;
}

}  // namespace

void free_block(std::byte* start) { mimalloc().free(start); }

Pool::Pool(std::size_t capacity) : capacity_(capacity) {
  mimalloc();
  idle_.reserve(capacity / pooled_from + 1);  // so that `give` never allocates
}

Pool::~Pool() { trim(0); }

Block Pool::take(std::size_t bytes) {
  const std::size_t size = bytes < pooled_from ? bytes : size_class(bytes);
  if (size >= pooled_from) {
    if (const Block idle = take_idle(size); idle.start != nullptr) return idle;
  }
  std::byte* start = machine_has_room(size) ? allocate(size) : nullptr;
  if (start == nullptr) {
    const std::scoped_lock lock(mutex_);
    trim(0);
    if (machine_has_room(size)) start = allocate(size);
  }
  if (start == nullptr) {
    throw Failure(ADJOIN_OUT_OF_MEMORY,
                  "out of memory: cannot allocate " + std::to_string(bytes) + " bytes");
  }
  return {start, size};
}

// The kernel grants more than it has, and kills the process that then touches it.
bool Pool::machine_has_room(std::size_t bytes) {
  if (bytes < aligned_from) return true;
  if (unchecked_.fetch_add(bytes) + bytes < between_checks) return true;
  if (std::cmp_less(available_memory(), bytes + between_checks)) return false;
  unchecked_ = 0;
  return true;
}

void Pool::give(Block block) noexcept {
  if (block.bytes < pooled_from || block.bytes > capacity_) {
    free_block(block.start);
    return;
  }
  const std::scoped_lock lock(mutex_);
  trim(capacity_ - block.bytes);
  idle_.push_back(block);
  idle_bytes_ += block.bytes;
}

std::size_t Pool::idle_bytes() const {
  const std::scoped_lock lock(mutex_);
  return idle_bytes_;
}

// The latest block of that size is the likeliest to be in the CPU's caches.
Block Pool::take_idle(std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  for (auto it = idle_.end(); it != idle_.begin();) {
    const Block block = *--it;
    if (block.bytes != bytes) continue;
    idle_.erase(it);
    idle_bytes_ -= bytes;
    return block;
  }
  return {};
}

void Pool::trim(std::size_t bytes) {
  auto kept = idle_.begin();
  for (; idle_bytes_ > bytes; ++kept) {
    free_block(kept->start);
    idle_bytes_ -= kept->bytes;
  }
  idle_.erase(idle_.begin(), kept);
}

}  // namespace adjoin::gc
