// Keeps a twin of the interpreter's memory in the layout of abi/adjoin.h, so that machine code can
// run on it, and its effects can be read back into the same cells.
#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <vector>

#include "tests/property/native_memory.h"
#include "tests/support/sampler.h"

namespace adjoin::testing {

class Mirror {
 public:
  Mirror(const ir::Module& module, Heap& heap, NativeMemory& native)
      : module_(module), heap_(heap), native_(native) {}

  // After anything that may have collected.
  void follow_moves();

  // Before a call: write each argument, and then `push` the memory that they reach.
  void write(const ir::Type& type, const Datum& value, std::byte* to);
  void push();

  // After it: `survey` each result, `pull` the memory, and then read the results.
  void survey(const ir::Type& type, const std::byte* from);
  void pull();
  Datum read(const ir::Type& type, const std::byte* from);

 private:
  using Buffer = ir::interpreter::Buffer;
  using Object = ir::interpreter::Object;

  // The part of one allocation that arrays are known to reach.
  struct Block {
    ir::Type element;
    std::byte* start = nullptr;
    std::byte* end = nullptr;
    Buffer* buffer = nullptr;  // null while it is being surveyed
  };

  template <class Visit>
  void for_each_cell(const Visit& visit);

  void write_leaf(const ir::Type& type, const Datum& leaf, std::byte* to);
  void* twin_of(Buffer& buffer);
  std::byte* twin_of(Object& object);

  void survey_array(const ir::Type& type, const std::byte* from);
  void survey_object(std::byte* native);
  void adopt();
  Datum read_leaf(const ir::Type& type, const std::byte* from);
  Datum read_array(const ir::Type& type, const std::byte* from);

  const ir::Module& module_;
  Heap& heap_;
  NativeMemory& native_;
  std::map<void*, Block> blocks_;  // by owner
  std::map<const Buffer*, void*> owners_;
  std::map<std::byte*, Object*> objects_;  // null while it is being surveyed
  std::map<const Object*, std::byte*> twins_;
  std::set<const std::byte*> surveyed_;
};

}  // namespace adjoin::testing
