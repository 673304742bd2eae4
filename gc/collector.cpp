// What is the same for every collector.
#include "gc/collector.h"

#include <cstring>

#include "gc/memory.h"

namespace adjoin::gc {

void copy_structure(const Record& record, const std::byte* from, Reference to,
                    const Collector* collector, void* host) {
  const auto copy = [&](const Slot& slot) {
    std::memcpy(to.data + slot.offset, from + slot.offset, static_cast<std::size_t>(slot.size));
  };
  for (const Slot& slot : record.integers) copy(slot);
  for (const Slot& slot : record.references) {
    copy(slot);
    collector->write_barrier(host, to.owner, load<void*>(from + slot.offset));
  }
}

}  // namespace adjoin::gc
