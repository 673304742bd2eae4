// Walks all the memory that a value reaches, in an order that depends only on the graph's shape.
// So a graph and a faithful copy of it give views that correspond one by one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "gc/collector.h"
#include "gc/view.h"

namespace adjoin::gc {

// Its addresses hold only until the collector next runs.
class Graph {
 public:
  enum class Kind : std::uint8_t { array, fields, elements };  // the last follow their object's

  struct Part {
    Kind kind = Kind::array;
    const TypeInfo* type = nullptr;  // an array type, or for the other kinds a layout
    View view;
  };

  // Each object, and each view of an array that has elements, is there once. An object that has no
  // layout is left out. `collector` may be null if there are no objects.
  Graph(std::span<const Slot> slots, const std::byte* value, const Collector* collector);

  std::vector<Part> parts;
};

// Adds each float of `from` to that of `to`, which has the same shape, and leaves zero behind.
void move_floats(const View& from, const View& to);

// Whether its elements fill its range, each once.
bool is_contiguous(const View& view);

}  // namespace adjoin::gc
