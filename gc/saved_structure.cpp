// Whole elements are copied, and all but their floats are copied back.
#include "gc/saved_structure.h"

#include <cstring>

namespace adjoin::gc {

void SavedStructure::save(const View& shadow) {
  const Record& record = *shadow.record;
  if (record.is_all_floats()) return;
  const auto size = static_cast<std::size_t>(record.size);
  const std::size_t padded = (size + sizeof(void*) - 1) / sizeof(void*) * sizeof(void*);
  for_each_element(shadow, [&](std::byte* element) {
    const std::size_t copy = copies_.size();
    copies_.resize(copy + padded);
    std::memcpy(&copies_[copy], element, size);
    elements_.push_back({{shadow.at.owner, element}, &record, copy});
  });
}

void SavedStructure::restore(const Collector* collector, void* host) const {
  for (const Element& element : elements_) {
    copy_structure(*element.record, &copies_[element.copy], element.at, collector, host);
  }
}

void SavedStructure::trace(Tracer& tracer) {
  for (Element& element : elements_) {
    tracer.trace(element.at);
    tracer.trace(*element.record, &copies_[element.copy]);
  }
}

}  // namespace adjoin::gc
