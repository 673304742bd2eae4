// The collector of a host that has none: mark and sweep, moving nothing.
//
// Each object or array is a block with a count. The heap holds one count, and the host may hold
// more, so a returned array outlives its call, its heap and its session.
#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <unordered_set>
#include <utility>
#include <vector>

#include "gc/collector.h"
#include "gc/memory.h"

namespace adjoin::gc {

// One thread uses it at a time, unless it is shared. Any may add and remove roots, and change
// counts.
class Heap final : public Collector {
 public:
  // Where, relative to an object, generated code finds the address of its TypeInfo.
  static constexpr int type_offset = -8;

  // Stops collection for as long as it lives.
  class Pause {
   public:
    explicit Pause(Heap* heap);  // which may be null
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;
    ~Pause();

   private:
    Heap* heap_;
  };

  // `pool` also keeps alive the types that are allocated here.
  explicit Heap(std::shared_ptr<Pool> pool) : pool_(std::move(pool)) {}
  ~Heap() override;

  static const TypeInfo& type_of(const void* object);
  static void retain(void* owner);
  static void release(void* owner);

  // While it is shared, each thread says when it starts and stops running code that uses it. One
  // that finds a collection due waits for all the others to stop, allocate or `cooperate`.
  void change_sharers(int change) { sharers_ += change; }
  void change_runners(int change);
  void cooperate();

  // Makes an object, and whatever it reaches, last as long as the heap. Others' are ignored.
  void keep(void* object) const;
  void collect();
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

  Reference allocate(void* host, const TypeInfo& type, std::span<const std::int64_t> shape,
                     Fill fill) override;
  void write_barrier(void* /*host*/, void* /*parent*/, void* /*child*/) const override {}
  void add_roots(Roots& roots) override;
  void remove_roots(Roots& roots) override;
  [[nodiscard]] bool manages(const void* owner) const override;
  [[nodiscard]] bool same_type(const void* object, const void* other) const override {
    return &type_of(object) == &type_of(other);
  }
  [[nodiscard]] const TypeInfo* layout_of(const void* object) const override;
  void assume_no_floats(const void* /*object*/) const override {}
  [[nodiscard]] std::span<std::byte> elements_of(void* owner) const override;

 private:
  struct Header;
  // Between collections, garbage this small stays in the CPU's caches.
  static constexpr std::size_t least_growth = std::size_t{1} << 20;

  static Header& header_of(const void* object);
  [[nodiscard]] bool is_due() const { return bytes_ >= collect_at_ && pauses_ == 0; }
  void collect_together(std::unique_lock<std::mutex>& lock);
  std::byte* add_block(const TypeInfo& type, std::int64_t bytes);
  Reference allocate_object(const TypeInfo& type, std::span<const std::int64_t> shape);
  void mark(void* object);
  void mark_contents(void* object, Tracer& tracer) const;
  void drop(Header* block);

  std::shared_ptr<Pool> pool_;
  std::vector<Header*> blocks_;
  std::vector<void*> unscanned_;
  std::size_t bytes_ = 0;
  std::size_t collect_at_ = least_growth;
  std::atomic<int> pauses_ = 0;
  std::atomic<int> sharers_ = 0;
  std::mutex mutex_;  // over allocation, while it is shared
  std::condition_variable changed_;
  int runners_ = 0;
  std::atomic<int> stopped_ = 0;  // for a collection
  std::mutex roots_mutex_;
  std::unordered_set<Roots*> roots_;
};

}  // namespace adjoin::gc
