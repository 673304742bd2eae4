// Raw memory from mimalloc, and a pool that keeps large blocks between calls.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

#include "gc/fork.h"

namespace adjoin::gc {

inline constexpr std::size_t cache_line = 64;
// No allocation is this large, so sums of a few smaller sizes cannot overflow.
inline constexpr std::int64_t max_bytes = std::int64_t{1} << 56;

struct Block {
  std::byte* start = nullptr;
  std::size_t bytes = 0;
};

// Frees a block that a pool gave, without the pool.
void free_block(std::byte* start);

// An allocator returns a large block to the system, and the next call then pays a page fault for
// every 4 KiB of it: more than many gradients cost. Any thread may use a pool.
class Pool {
 public:
  static constexpr std::size_t default_capacity = std::size_t{512} << 20;
  // Smaller blocks than this are aligned only as malloc aligns them, which is quicker.
  static constexpr std::size_t aligned_from = 256;

  // Throws if mimalloc is not installed.
  explicit Pool(std::size_t capacity = default_capacity);
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool();

  // At least `bytes`, uninitialised. Throws ADJOIN_OUT_OF_MEMORY.
  Block take(std::size_t bytes);
  void give(Block block) noexcept;

  [[nodiscard]] std::size_t idle_bytes() const;

 private:
  Block take_idle(std::size_t bytes);
  bool machine_has_room(std::size_t bytes);
  void trim(std::size_t bytes);

  std::size_t capacity_;
  mutable SessionMutex mutex_;
  std::vector<Block> idle_;  // oldest first
  std::size_t idle_bytes_ = 0;
  std::atomic<std::size_t> unchecked_ = 0;  // taken since the machine was last asked
};

template <class T>
T load(const std::byte* from) {
  T value;
  std::memcpy(static_cast<void*>(&value), from, sizeof(T));
  return value;
}

template <class T>
void store(std::byte* to, const T& value) {
  std::memcpy(to, static_cast<const void*>(&value), sizeof(T));
}

inline std::intptr_t address_of(const void* pointer) {
  return reinterpret_cast<std::intptr_t>(pointer);
}

}  // namespace adjoin::gc
