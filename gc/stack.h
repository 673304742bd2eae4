// A stack of bytes in chunks that never move: the memory of tapes and of scoped arrays.
//
// A record never straddles two chunks, so generated code pushes and pops by moving `top`, and calls
// the runtime only when a chunk is full or empty.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "gc/budget.h"
#include "gc/memory.h"

namespace adjoin::gc {

// A push needs `limit - top` bytes and a pop `top - base`, both compared as signed.
struct Cursor {
  std::byte* top;
  std::byte* base;
  std::byte* limit;
};

// Whom to tell of the memory that a stack takes and gives back.
struct Meter {
  void (*report)(void* data, std::int64_t change) = nullptr;
  void* data = nullptr;
  std::shared_ptr<Budget> budget;  // null if there is no limit
};

class Stack {
 public:
  explicit Stack(Pool& pool, Meter meter = {});
  Stack(const Stack&) = delete;
  Stack& operator=(const Stack&) = delete;
  ~Stack();

  // A pointer to a stack is also one to its cursor.
  Cursor& cursor() { return cursor_; }

  // Makes room for a push of `bytes`. Only this invalidates what was popped.
  void grow(std::int64_t bytes);
  // Steps down to the chunk from which `bytes` can be popped. Throws if there is none.
  void shrink(std::int64_t bytes);

  // What generated code does for itself. Each gives the start of the record.
  std::byte* push(std::int64_t bytes);
  std::byte* pop(std::int64_t bytes);
  // Pops everything, and keeps the memory. Nothing may be preserved.
  void clear();

  // The bytes that are on it.
  [[nodiscard]] std::int64_t used() const;
  // Tells the budget of them, as happens by itself between chunks.
  void settle();

  // Between these two, pops destroy nothing, because pushes go to chunks of their own. `rewind`
  // puts back what was on the stack at `preserve`.
  void preserve();
  void rewind();

  // Visits each run of bytes that is on the stack or preserved, once.
  void for_each_run(const std::function<void(std::span<std::byte>)>& visit) const;

 private:
  struct Chunk;
  struct Position {
    Chunk* chunk = nullptr;
    std::byte* top = nullptr;
  };

  void move_to(Position position);
  void leave_chunk();
  void leave_empty_chunks();
  Chunk* take_spare(std::int64_t bytes);
  Chunk* make_chunk(std::int64_t bytes);
  void free_spares();

  Cursor cursor_{};
  Pool* pool_;
  Meter meter_;
  Chunk* chunk_ = nullptr;
  Chunk* spare_ = nullptr;  // those that were popped, the latest first
  Position preserved_;
  std::int64_t settled_ = 0;
  std::size_t next_size_ = std::size_t{1} << 10;  // small, since many tapes can be alive at once
};

}  // namespace adjoin::gc
