// Strided memory as the runtime sees it. An object's fields are a view of rank 0.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory_resource>
#include <span>
#include <vector>

#include "gc/roots.h"
#include "gc/types.h"

namespace adjoin::gc {

struct Axis {
  std::int64_t size = 0;
  std::int64_t stride = 0;  // in bytes

  bool operator==(const Axis&) const = default;
};

// A call's views live in memory on its stack. A copy is on the heap, and may outlive the call.
using Axes = std::pmr::vector<Axis>;
using Arena = std::pmr::memory_resource;

// The addresses from `low` up to but not including `high`.
struct Range {
  std::intptr_t low = 0;
  std::intptr_t high = 0;

  [[nodiscard]] bool contains(Range other) const { return low <= other.low && other.high <= high; }
  bool operator==(const Range&) const = default;
};

struct View {
  Reference at;  // the element whose indices are all 0
  const Record* record = nullptr;
  Axes axes;

  // Reads an array value as it lies in memory.
  static View of_array(const TypeInfo& type, const std::byte* value,
                       Arena* arena = std::pmr::new_delete_resource());
  static View of_fields(const TypeInfo& layout, void* object);
  static View of_elements(const TypeInfo& layout, void* object,
                          Arena* arena = std::pmr::new_delete_resource());

  // Writes it as an array value.
  void write(std::byte* value) const;

  [[nodiscard]] bool is_empty() const;
  [[nodiscard]] Range range() const;  // of one that is not empty
  [[nodiscard]] std::vector<std::int64_t> shape() const;
};

// Gives these sizes the strides of the dense array that `alloc` makes of that type.
void make_dense(const TypeInfo& type, std::span<Axis> axes);

// The bytes of a dense array. Throws ADJOIN_OUT_OF_MEMORY if no memory could hold it.
std::int64_t dense_bytes(const TypeInfo& type, std::span<const std::int64_t> shape);

// Whether two lists of equal sizes place each element alike.
bool same_strides(std::span<const Axis> a, std::span<const Axis> b);

// Calls `visit` with the offsets, in each of two views of one shape, of every element.
template <class Visit>
void for_each_pair(std::span<const Axis> a, std::span<const Axis> b, const Visit& visit,
                   std::int64_t in_a = 0, std::int64_t in_b = 0) {
  if (a.empty()) return visit(in_a, in_b);
  for (std::int64_t i = 0; i < a[0].size; ++i) {
    for_each_pair(a.subspan(1), b.subspan(1), visit, in_a + (i * a[0].stride),
                  in_b + (i * b[0].stride));
  }
}

template <class Visit>
void for_each_element(const View& view, const Visit& visit) {
  if (view.is_empty()) return;
  for_each_pair(view.axes, view.axes,
                [&](std::int64_t offset, std::int64_t) { visit(view.at.data + offset); });
}

}  // namespace adjoin::gc
