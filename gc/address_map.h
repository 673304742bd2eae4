// A map from disjoint ranges of memory that survives a moving collector.
#pragma once

#include <cstddef>
#include <map>
#include <utility>
#include <vector>

#include "gc/memory.h"
#include "gc/roots.h"
#include "gc/view.h"

namespace adjoin::gc {

// The keys are traced, and the index over them is rebuilt at the first search after one has moved.
template <class T>
class AddressMap {
 public:
  struct Entry {
    Reference start;
    std::int64_t bytes = 0;
    T value;

    [[nodiscard]] Range range() const {
      return {address_of(start.data), address_of(start.data) + bytes};
    }
  };

  // Invalidates pointers to other entries.
  Entry& add(Reference start, std::int64_t bytes, T value) {
    entries_.push_back({start, bytes, std::move(value)});
    if (!stale_) index(entries_.size() - 1);
    return entries_.back();
  }

  // The lowest entry that overlaps `range`, or null.
  Entry* find(Range range) {
    if (std::exchange(stale_, false)) {
      by_end_.clear();
      for (std::size_t k = 0; k < entries_.size(); ++k) index(k);
    }
    const auto found = by_end_.upper_bound(range.low);
    if (found == by_end_.end()) return nullptr;
    Entry& entry = entries_[found->second];
    return entry.range().low < range.high ? &entry : nullptr;
  }
  Entry* find(const void* address) { return find({address_of(address), address_of(address) + 1}); }

  std::vector<Entry>& entries() { return entries_; }
  [[nodiscard]] bool empty() const { return entries_.empty(); }

  void trace_keys(Tracer& tracer) {
    const std::size_t before = tracer.moves();
    for (Entry& entry : entries_) tracer.trace(entry.start);
    stale_ |= tracer.moves() != before;
  }

 private:
  void index(std::size_t k) { by_end_.emplace(entries_[k].range().high, k); }

  std::vector<Entry> entries_;
  std::map<std::intptr_t, std::size_t> by_end_;
  bool stale_ = false;
};

}  // namespace adjoin::gc
