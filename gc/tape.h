// The memory behind a value of the IR's type `tape`.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "gc/roots.h"
#include "gc/stack.h"

namespace adjoin::gc {

// What a tape owns besides the bytes on its stacks.
class Attachment {
 public:
  Attachment() = default;
  Attachment(const Attachment&) = delete;
  Attachment& operator=(const Attachment&) = delete;
  virtual ~Attachment() = default;

  virtual void trace(Tracer& tracer) = 0;
};

// References have a stack of their own, so a collector can trace a tape without knowing what the
// code pushed, and without reading past its numbers.
struct Tape {
  Tape(Pool& pool, const Meter& meter) : numbers(pool, meter), references(pool, meter) {}

  void trace(Tracer& tracer) const {
    references.for_each_run([&](std::span<std::byte> run) {
      auto* first = reinterpret_cast<Reference*>(run.data());
      for (Reference& slot : std::span(first, run.size() / sizeof(Reference))) tracer.trace(slot);
    });
    for (const auto& attachment : attachments) attachment->trace(tracer);
  }

  [[nodiscard]] std::int64_t used() const { return numbers.used() + references.used(); }
  void settle() {
    numbers.settle();
    references.settle();
  }
  // Freeing an attachment may call a hook, by which time it must be out of the list.
  void clear() {
    numbers.clear();
    references.clear();
    while (!attachments.empty()) detach(*attachments.back());
  }
  void detach(const Attachment& attachment) {
    auto found = attachments.end() - 1;
    while (found->get() != &attachment) --found;
    const std::unique_ptr<Attachment> freed = std::move(*found);
    attachments.erase(found);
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
  std::vector<std::unique_ptr<Attachment>> attachments;
};

}  // namespace adjoin::gc
