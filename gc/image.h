// A deep copy of a value, kept outside any heap, from which working copies can be made.
//
// A working copy has the original's sharing, cycles, strides and overlaps. Arrays whose address
// ranges overlap lie in one *block*, which is allocated as a whole. In the image a reference is the
// number of a block or an object, and an offset.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "gc/collector.h"
#include "gc/memory.h"
#include "gc/view.h"

namespace adjoin::gc {

class Image {
 public:
  // Copies `value`, and all that these slots of it reach. Floats that only `shadows` reach are left
  // out, and come back as zeros. It does not let the collector run. Throws Failure.
  Image(std::span<const std::byte> value, std::span<const Slot> primals,
        std::span<const Slot> shadows, const Collector* collector, Pool& pool);
  Image(const Image&) = delete;
  Image& operator=(const Image&) = delete;
  ~Image();

  // The `bytes` of such an image, but for rounding. It copies nothing.
  static std::int64_t measure(std::span<const std::byte> value, std::span<const Slot> primals,
                              std::span<const Slot> shadows, const Collector* collector,
                              Pool& pool);

  // Allocates a working copy, and only then overwrites `value`. Its references in other slots are
  // stale. One thread at a time may do this. Throws Failure.
  void restore(std::byte* value, Collector* collector, void* host);

  [[nodiscard]] bool is_of(std::size_t size, std::span<const Slot> slots) const;
  [[nodiscard]] std::int64_t bytes() const;
  void trace(Tracer& tracer);

 private:
  class Writer;

  // One allocation.
  struct Node {
    const TypeInfo* type = nullptr;
    std::vector<std::int64_t> shape;
    bool is_filled = false;  // a piece covers all of it
  };
  // Part of one, whose elements lie one after another in the image.
  struct Piece {
    std::size_t node = 0;
    std::int64_t offset = 0;  // from the start of the node's elements, or of the object
    const Record* record = nullptr;
    Axes axes;
    bool is_fields = false;
    bool is_raw = false;  // its bytes can be copied without looking at them
    bool has_floats = false;
  };

  Image(std::size_t value_size, std::span<const Slot> primals, std::span<const Slot> shadows,
        Pool& pool);

  [[nodiscard]] std::size_t data_size() const;
  [[nodiscard]] std::byte* elements_of(std::size_t node) const;
  void* decode(const Slot& slot, const std::byte* from, std::byte* to) const;
  const std::byte* restore(const Piece& piece, const std::byte* from, const Collector& collector,
                           void* host) const;

  Pool& pool_;
  Block data_;  // the value, and then each piece
  std::size_t value_size_;
  std::vector<Slot> slots_;
  std::vector<Node> nodes_;
  std::vector<Piece> pieces_;
  std::vector<void*> opaque_;    // objects with no layout, which every copy shares
  std::vector<Reference> made_;  // during `restore`, for each node
};

}  // namespace adjoin::gc
