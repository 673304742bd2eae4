// The slow paths of a stack: moving between chunks.
#include "gc/stack.h"

#include <algorithm>
#include <new>
#include <utility>

#include "gc/failure.h"

namespace adjoin::gc {
namespace {

// Chunks grow quickly, so that a large tape seldom leaves its fast path.
constexpr std::size_t largest_chunk = std::size_t{4} << 20;
constexpr std::size_t growth = 8;

// Where an empty stack points: an array of no elements must still differ from the null array.
alignas(cache_line) constexpr std::byte nowhere{};

}  // namespace

struct alignas(cache_line) Stack::Chunk {
  Position below;  // of a spare chunk, the next spare
  std::size_t bytes = 0;
  std::int64_t used_below = 0;
  bool preserved = false;

  std::byte* begin() { return reinterpret_cast<std::byte*>(this + 1); }
  std::byte* end() { return reinterpret_cast<std::byte*>(this) + bytes; }
};

Stack::Stack(Pool& pool, Meter meter) : pool_(&pool), meter_(std::move(meter)) { move_to({}); }

Stack::~Stack() {
  if (preserved_.chunk != nullptr) rewind();
  clear();
  free_spares();
}

void Stack::grow(std::int64_t bytes) {
  leave_empty_chunks();
  if (bytes <= cursor_.limit - cursor_.top) return;
  settle();
  if (meter_.budget) meter_.budget->admit(bytes);
  Chunk* chunk = take_spare(bytes);
  if (chunk == nullptr) chunk = make_chunk(bytes);
  chunk->below = {chunk_, cursor_.top};
  chunk->used_below = used();
  move_to({chunk, chunk->begin()});
}

void Stack::shrink(std::int64_t bytes) {
  leave_empty_chunks();
  settle();
  if (bytes > cursor_.top - cursor_.base) {
    throw Failure(ADJOIN_INVALID_IR, "this pops more from the tape than was pushed");
  }
}

std::byte* Stack::push(std::int64_t bytes) {
  if (bytes > cursor_.limit - cursor_.top) grow(bytes);
  return std::exchange(cursor_.top, cursor_.top + bytes);
}

std::byte* Stack::pop(std::int64_t bytes) {
  if (bytes > cursor_.top - cursor_.base) shrink(bytes);
  return cursor_.top -= bytes;
}

void Stack::clear() {
  while (chunk_ != nullptr) leave_chunk();
  settle();
}

std::int64_t Stack::used() const {
  return chunk_ == nullptr ? 0 : chunk_->used_below + (cursor_.top - cursor_.base);
}

void Stack::settle() {
  if (!meter_.budget || used() == settled_) return;
  meter_.budget->used += used() - settled_;
  settled_ = used();
}

void Stack::preserve() {
  for (Chunk* chunk = chunk_; chunk != nullptr; chunk = chunk->below.chunk) chunk->preserved = true;
  preserved_ = {chunk_, cursor_.top};
  move_to(preserved_);
}

void Stack::rewind() {
  while (chunk_ != nullptr && !chunk_->preserved) leave_chunk();
  for (Chunk* chunk = preserved_.chunk; chunk != nullptr; chunk = chunk->below.chunk) {
    chunk->preserved = false;
  }
  move_to(std::exchange(preserved_, {}));
}

void Stack::for_each_run(const std::function<void(std::span<std::byte>)>& visit) const {
  for (Position at{chunk_, cursor_.top}; at.chunk != nullptr && !at.chunk->preserved;
       at = at.chunk->below) {
    visit({at.chunk->begin(), at.top});
  }
  for (Position at = preserved_; at.chunk != nullptr; at = at.chunk->below) {
    visit({at.chunk->begin(), at.top});
  }
}

void Stack::move_to(Position position) {
  chunk_ = position.chunk;
  if (chunk_ == nullptr) {
    auto* empty = const_cast<std::byte*>(&nowhere);  // NOLINT(*-const-cast): it has no room
    cursor_ = {empty, empty, empty};
  } else {
    cursor_ = {position.top, chunk_->begin(), chunk_->preserved ? chunk_->begin() : chunk_->end()};
  }
}

void Stack::leave_chunk() {
  Chunk* left = chunk_;
  move_to(left->below);
  if (!left->preserved) left->below.chunk = std::exchange(spare_, left);
}

void Stack::leave_empty_chunks() {
  while (chunk_ != nullptr && cursor_.top == cursor_.base) leave_chunk();
}

Stack::Chunk* Stack::take_spare(std::int64_t bytes) {
  for (Chunk** link = &spare_; *link != nullptr; link = &(*link)->below.chunk) {
    Chunk* chunk = *link;
    if (chunk->end() - chunk->begin() < bytes) continue;
    *link = chunk->below.chunk;
    return chunk;
  }
  return nullptr;
}

Stack::Chunk* Stack::make_chunk(std::int64_t bytes) {
  free_spares();        // all too small, and otherwise ever larger records would pile them up
  if (meter_.budget) {  // which is looked at only between chunks
    next_size_ = std::min(next_size_, static_cast<std::size_t>(meter_.budget->limit / 32));
  }
  const Block block =
      pool_->take(std::max(next_size_, sizeof(Chunk) + static_cast<std::size_t>(bytes)));
  next_size_ = std::min(std::max(next_size_, sizeof(Chunk)) * growth, largest_chunk);
  if (meter_.report != nullptr) meter_.report(meter_.data, static_cast<std::int64_t>(block.bytes));
  return new (block.start) Chunk{.bytes = block.bytes};
}

void Stack::free_spares() {
  std::size_t freed = 0;
  while (spare_ != nullptr) {
    Chunk* chunk = std::exchange(spare_, spare_->below.chunk);
    freed += chunk->bytes;
    pool_->give({reinterpret_cast<std::byte*>(chunk), chunk->bytes});
  }
  if (freed != 0 && meter_.report != nullptr) {
    meter_.report(meter_.data, -static_cast<std::int64_t>(freed));
  }
}

}  // namespace adjoin::gc
