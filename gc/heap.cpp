// A block is a header and then the object. An array's owner holds its size in bytes, and then its
// elements, which start on a cache line if the block does.
#include "gc/heap.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <new>

#include "gc/view.h"

namespace adjoin::gc {

struct Heap::Header {
  std::atomic<std::uint32_t> count = 1;
  bool marked = false;
  bool kept = false;
  std::size_t bytes = 0;
  std::atomic<const Heap*> heap = nullptr;  // null once the host alone holds the block
  const TypeInfo* type = nullptr;

  std::byte* object() { return reinterpret_cast<std::byte*>(this + 1); }
};

namespace {

constexpr std::int64_t header_size = 32;
constexpr std::int64_t elements_offset = cache_line - header_size;
// Stopping every thread takes longer than collecting a little.
constexpr std::size_t least_shared_growth = std::size_t{16} << 20;
// A thread may be in the host, and waiting there for one of those that have stopped.
constexpr std::chrono::milliseconds patience{100};

}  // namespace

Heap::Pause::Pause(Heap* heap) : heap_(heap) {
  if (heap_ != nullptr) ++heap_->pauses_;
}

Heap::Pause::~Pause() {
  if (heap_ != nullptr) --heap_->pauses_;
}

Heap::~Heap() {
  for (Header* block : blocks_) drop(block);
}

Heap::Header& Heap::header_of(const void* object) {
  static_assert(sizeof(Header) == header_size);
  static_assert(offsetof(Header, type) == header_size + type_offset);
  return const_cast<Header*>(static_cast<const Header*>(object))[-1];  // NOLINT(*-const-cast)
}

const TypeInfo& Heap::type_of(const void* object) { return *header_of(object).type; }

void Heap::retain(void* owner) {
  if (owner != nullptr) ++header_of(owner).count;
}

void Heap::release(void* owner) {
  if (owner == nullptr) return;
  Header& header = header_of(owner);
  if (--header.count == 0) free_block(reinterpret_cast<std::byte*>(&header));
}

void Heap::keep(void* object) const {
  if (manages(object)) header_of(object).kept = true;
}

bool Heap::manages(const void* owner) const {
  return owner != nullptr && header_of(owner).heap.load(std::memory_order_relaxed) == this;
}

const TypeInfo* Heap::layout_of(const void* object) const {
  return manages(object) && !type_of(object).is_array ? &type_of(object) : nullptr;
}

std::span<std::byte> Heap::elements_of(void* owner) const {
  if (!manages(owner) || !type_of(owner).is_array) return {};
  auto* start = static_cast<std::byte*>(owner);
  return {start + elements_offset, load<std::size_t>(start)};
}

void Heap::add_roots(Roots& roots) {
  const std::scoped_lock lock(roots_mutex_);
  roots_.insert(&roots);
}

void Heap::remove_roots(Roots& roots) {
  const std::scoped_lock lock(roots_mutex_);
  roots_.erase(&roots);
}

Reference Heap::allocate(void* /*host*/, const TypeInfo& type, std::span<const std::int64_t> shape,
                         Fill fill) {
  std::unique_lock lock(mutex_, std::defer_lock);
  if (sharers_.load(std::memory_order_relaxed) > 0) lock.lock();
  if (is_due()) lock ? collect_together(lock) : collect();
  if (!type.is_array) return allocate_object(type, shape);
  const std::int64_t bytes = dense_bytes(type, shape);
  std::byte* owner = add_block(type, elements_offset + bytes);
  if (lock) lock.unlock();
  store(owner, bytes);
  if (fill == Fill::zeros || !type.record.references.empty()) {
    std::memset(owner + elements_offset, 0, static_cast<std::size_t>(bytes));
  }
  return {owner, owner + elements_offset};
}

void Heap::change_runners(int change) {
  const std::scoped_lock lock(mutex_);
  runners_ += change;
  if (stopped_ > 0) changed_.notify_all();
}

void Heap::cooperate() {
  if (stopped_ == 0) return;
  std::unique_lock lock(mutex_);
  if (stopped_ > 0) collect_together(lock);
}

void Heap::collect_together(std::unique_lock<std::mutex>& lock) {
  ++stopped_;
  const bool all_came =
      changed_.wait_for(lock, patience, [&] { return stopped_ >= runners_ || !is_due(); });
  --stopped_;
  changed_.notify_all();
  if (!is_due()) return;
  if (all_came) collect();
  collect_at_ = bytes_ + std::max(bytes_, least_shared_growth);
}

std::byte* Heap::add_block(const TypeInfo& type, std::int64_t bytes) {
  // Grown first, so that nothing can fail while the block is in no list.
  if (blocks_.size() == blocks_.capacity()) blocks_.reserve((2 * blocks_.size()) + 8);
  const Block block = pool_->take(static_cast<std::size_t>(header_size + bytes));
  bytes_ += block.bytes;
  blocks_.push_back(new (block.start) Header{.bytes = block.bytes, .heap = this, .type = &type});
  return blocks_.back()->object();
}

Reference Heap::allocate_object(const TypeInfo& type, std::span<const std::int64_t> shape) {
  std::int64_t bytes = type.object_size;
  std::int64_t elements_at = 0;
  if (type.storage) {
    elements_at = type.storage->indirect ? (bytes + 15) / 16 * 16 : type.storage->data_offset;
    bytes = std::max(bytes, elements_at + dense_bytes(*type.elements, shape));
  }
  std::byte* object = add_block(type, bytes);
  std::memset(object, 0, static_cast<std::size_t>(bytes));
  if (type.storage) {
    std::ranges::copy(std::as_bytes(shape), object + type.storage->shape_offset);
    if (type.storage->indirect) store(object + type.storage->data_offset, object + elements_at);
  }
  return Reference::to_object(object);
}

void Heap::collect() {
  unscanned_.reserve(blocks_.size());  // so that marking cannot fail half way
  const Visit visit = [](void** slot, void* heap) { static_cast<Heap*>(heap)->mark(*slot); };
  {
    const std::scoped_lock lock(roots_mutex_);
    for (Roots* roots : roots_) roots->visit_all(visit, this);
  }
  for (Header* block : blocks_) {
    if (block->kept || block->count > 1) mark(block->object());
  }
  Tracer tracer(visit, this, false);
  while (!unscanned_.empty()) {
    void* object = unscanned_.back();
    unscanned_.pop_back();
    mark_contents(object, tracer);
  }
  std::erase_if(blocks_, [&](Header* block) {
    const bool dead = !std::exchange(block->marked, false);
    if (dead) drop(block);
    return dead;
  });
  collect_at_ = bytes_ + std::max(bytes_, least_growth);
}

void Heap::mark(void* object) {
  if (manages(object) && !std::exchange(header_of(object).marked, true)) {
    unscanned_.push_back(object);
  }
}

void Heap::mark_contents(void* object, Tracer& tracer) const {
  const TypeInfo& type = type_of(object);
  if (!type.is_array) tracer.trace(type.record, static_cast<std::byte*>(object));
  const TypeInfo* array = type.is_array ? &type : type.elements;
  if (array == nullptr || array->record.references.empty()) return;

  std::span<std::byte> elements = elements_of(object);
  if (!type.is_array) {
    const View view = View::of_elements(type, object);
    if (view.is_empty()) return;
    elements = {view.at.data, static_cast<std::size_t>(view.range().high - view.range().low)};
  }
  const auto step = static_cast<std::size_t>(array->record.size);
  for (std::size_t at = 0; at < elements.size(); at += step) {
    tracer.trace(array->record, &elements[at]);
  }
}

void Heap::drop(Header* block) {
  const std::size_t bytes = block->bytes;
  bytes_ -= bytes;
  block->heap.store(nullptr, std::memory_order_relaxed);
  // No other thread can be changing a count of one, and reading it is far cheaper than changing it.
  if (block->count == 1 || block->count.fetch_sub(1) == 1) {
    pool_->give({reinterpret_cast<std::byte*>(block), bytes});
  }
}

}  // namespace adjoin::gc
