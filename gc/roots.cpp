// Visits references on a collector's behalf.
#include "gc/roots.h"

#include "gc/memory.h"
#include "gc/types.h"

namespace adjoin::gc {

void Tracer::trace(void*& object) {
  if (object == nullptr) return;
  const void* before = object;
  visit_(&object, data_);
  if (object != before) ++moves_;
}

void Tracer::trace(Reference& reference) {
  const void* before = reference.owner;
  trace(reference.owner);
  if (reference.data != nullptr && (elements_move_ || reference.data == before)) {
    reference.data += address_of(reference.owner) - address_of(before);
  }
}

void Tracer::trace(const Record& record, std::byte* value) {
  for (const Slot& slot : record.references) {
    if (slot.is_array()) {
      trace(*reinterpret_cast<Reference*>(value + slot.offset));
    } else {
      trace(*reinterpret_cast<void**>(value + slot.offset));
    }
  }
}

}  // namespace adjoin::gc
