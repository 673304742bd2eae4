// The two kinds of memory that machine code runs on: Adjoin's own heap, and a host's collector.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "abi/adjoin.h"
#include "ir/ir.h"

namespace adjoin::testing {

class NativeMemory {
 public:
  NativeMemory() = default;
  NativeMemory(const NativeMemory&) = delete;
  NativeMemory& operator=(const NativeMemory&) = delete;
  virtual ~NativeMemory() = default;

  // Adds what it needs to a session's options, and then joins that session.
  virtual void configure(adjoin_session_options&, adjoin_hooks&) {}
  virtual void open(adjoin_session*) {}
  [[nodiscard]] virtual adjoin_heap* heap() const { return nullptr; }

  // Writes a reference to a zeroed object, or to an array of rank 1.
  virtual void allocate(const ir::Type& type, const std::vector<std::int64_t>& shape,
                        void* value) = 0;
  [[nodiscard]] virtual std::string layout_of(const void* object) const = 0;
  // Makes an object, or an array's owner, last as long as this does.
  virtual void keep(void*) {}
  // Gives up the count that comes with a returned array.
  virtual void release(void*) {}

  virtual void collect() {}
  // Where an object is now. Throws if a collection has met a reference that was out of date.
  virtual void* moved(void* object) { return object; }
};

std::unique_ptr<NativeMemory> make_heap_memory();

// Each collection moves every object and spoils its old place, so code that holds an address
// without a root goes wrong. A host type is the address of a layout's name in `module`. The hooks'
// `host` must point to a pointer to this memory.
std::unique_ptr<NativeMemory> make_moving_memory(const ir::Module& module);

// Throws unless the status is ADJOIN_OK, and frees the error.
void require_ok(adjoin_status status, adjoin_error* const& error);

}  // namespace adjoin::testing
