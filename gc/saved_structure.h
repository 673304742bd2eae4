// The lengths, tags and references of the caller's shadows, as they were on entry.
//
// The forward sweep changes a shadow's structure whenever it changes the primal's. A gradient has
// the structure that its argument had on entry, so after the reverse sweep that is put back.
#pragma once

#include <cstddef>
#include <vector>

#include "gc/collector.h"
#include "gc/view.h"

namespace adjoin::gc {

class SavedStructure {
 public:
  void save(const View& shadow);
  void restore(const Collector* collector, void* host) const;  // null if there are no references

  [[nodiscard]] bool empty() const { return elements_.empty(); }
  void trace(Tracer& tracer);

 private:
  struct Element {
    Reference at;
    const Record* record = nullptr;
    std::size_t copy = 0;  // an offset into copies_
  };

  std::vector<Element> elements_;
  std::vector<std::byte> copies_;
};

}  // namespace adjoin::gc
