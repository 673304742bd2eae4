// What Adjoin needs of a collector: the host's (host_collector.h), or its own (heap.h).
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "gc/roots.h"
#include "gc/types.h"

namespace adjoin::gc {

enum class Fill : std::uint8_t { unspecified, zeros };

// `host` is the pointer that the running call passes to hooks.
class Collector {
 public:
  Collector() = default;
  Collector(const Collector&) = delete;
  Collector& operator=(const Collector&) = delete;
  virtual ~Collector() = default;

  // Gives an object, or a dense array and its owner. References are always null. It may collect, so
  // afterwards only traced references are valid. Throws Failure.
  virtual Reference allocate(void* host, const TypeInfo& type, std::span<const std::int64_t> shape,
                             Fill fill) = 0;
  // To be called after `child` was stored in memory that `parent` owns. Either may be null.
  virtual void write_barrier(void* host, void* parent, void* child) const = 0;

  virtual void add_roots(Roots& roots) = 0;
  virtual void remove_roots(Roots& roots) = 0;

  // Whether references stored in what `owner` owns are traced. A null owner is the caller's memory.
  [[nodiscard]] virtual bool manages(const void* owner) const = 0;
  [[nodiscard]] virtual bool same_type(const void* object, const void* other) const = 0;
  // The layout of an object or an owner, or null if it is not known to have one.
  [[nodiscard]] virtual const TypeInfo* layout_of(const void* object) const = 0;
  // To be called when an object that has no layout has no shadow of its own.
  virtual void assume_no_floats(const void* object) const = 0;
  // All the elements of an array's owner, or none if that is not known.
  [[nodiscard]] virtual std::span<std::byte> elements_of(void* owner) const = 0;
};

// Copies all but the floats of a record, into memory that `to.owner` owns. A record with no
// references needs no collector.
void copy_structure(const Record& record, const std::byte* from, Reference to,
                    const Collector* collector, void* host);

}  // namespace adjoin::gc
