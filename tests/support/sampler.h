// Makes arguments of any type for the interpreter, from a seed.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/interpreter/heap.h"
#include "tests/support/random.h"

namespace adjoin::testing {

using ir::interpreter::Data;
using ir::interpreter::Datum;
using ir::interpreter::Heap;
using ir::interpreter::Indices;

class Sampler {
 public:
  // `size` is the length of every axis that is not given one, and the greatest integer.
  Sampler(const ir::Module& module, Heap& heap, std::uint64_t seed, int size)
      : module_(module), heap_(heap), random_(seed), size_(size) {}

  // Floats are not zero. The objects in one value may be shared and form cycles, and a reference to
  // an object is null only in another object.
  Datum value(const ir::Type& type, const Indices& shape = {});

  // Lets each value reach the objects of those made before it.
  bool share_objects = false;

 private:
  Datum make(const ir::Type& type, int depth);
  Datum make_array(const ir::Type& type, const Indices& shape, int depth);
  Datum make_object(const ir::Layout& layout, int depth);
  void fill(ir::interpreter::Buffer& buffer, int depth);

  const ir::Module& module_;
  Heap& heap_;
  Random random_;
  int size_;
  std::vector<Datum> objects_;
};

}  // namespace adjoin::testing
