// Asks the host for memory, and checks what it can of the answer.
#include "gc/host_collector.h"

#include <algorithm>

#include "gc/failure.h"
#include "gc/view.h"

namespace adjoin::gc {
namespace {

std::int64_t bytes_to_request(const TypeInfo& type, std::span<const std::int64_t> shape) {
  if (type.is_array) return dense_bytes(type, shape);
  if (!type.storage) return type.object_size;
  const std::int64_t elements = dense_bytes(*type.elements, shape);
  if (type.storage->indirect) return type.object_size;
  return std::max(type.object_size, type.storage->data_offset + elements);
}

}  // namespace

Reference HostCollector::allocate(void* host, const TypeInfo& type,
                                  std::span<const std::int64_t> shape, Fill /*fill*/) {
  const adjoin_allocation request{type.name.c_str(), type.host_type,
                                  static_cast<std::size_t>(bytes_to_request(type, shape)),
                                  shape.size(), shape.data()};
  void* object = nullptr;
  void* data = nullptr;
  void* raised = nullptr;
  if (hooks_.allocate(host, &request, &object, &data, &raised) != 0) {
    throw Failure(ADJOIN_OUT_OF_MEMORY,
                  "out of memory: the host could not allocate " + std::to_string(request.bytes) +
                      " bytes for " + type.name,
                  raised);
  }
  if (object == nullptr || (type.is_array && data == nullptr && request.bytes != 0)) {
    throw Failure(ADJOIN_MISUSE,
                  "the allocate hook reported success, but gave no memory for " + type.name);
  }
  // Null data would make an empty array the null array.
  return {object, static_cast<std::byte*>(type.is_array && data != nullptr ? data : object)};
}

void HostCollector::write_barrier(void* host, void* parent, void* child) const {
  if (hooks_.write_barrier != nullptr && parent != nullptr && child != nullptr) {
    hooks_.write_barrier(host, parent, child);
  }
}

const TypeInfo* HostCollector::layout_of(const void* object) const {
  return types_->layout_of(hooks_.type_of(object));
}

void HostCollector::assume_no_floats(const void* object) const {
  types_->assume_no_floats(hooks_.type_of(object));
}

}  // namespace adjoin::gc
