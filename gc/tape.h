// The memory behind a value of the IR's type `tape`.
#pragma once

#include <span>

#include "gc/roots.h"
#include "gc/stack.h"

namespace adjoin::gc {

// References have a stack of their own, so a collector can trace a tape without knowing what the
// code pushed, and without reading past its numbers.
struct Tape {
  Tape(Pool& pool, Meter meter) : numbers(pool, meter), references(pool, meter) {}

  void trace(Tracer& tracer) const {
    references.for_each_run([&](std::span<std::byte> run) {
      auto* first = reinterpret_cast<Reference*>(run.data());
      for (Reference& slot : std::span(first, run.size() / sizeof(Reference))) tracer.trace(slot);
    });
  }

  void preserve() {
    numbers.preserve();
    references.preserve();
  }
  void rewind() {
    numbers.rewind();
    references.rewind();
  }

  Stack numbers;
  Stack references;  // of Reference
};

}  // namespace adjoin::gc
