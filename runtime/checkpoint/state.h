// The state of a checkpointed loop between two blocks: the frame of its call, and what that
// reaches.
//
// A replay has shadows of its own, so adjoints are moved from one copy's shadows to the next. Code
// after the loop may have put an adjoint in a shadow that the loop let go of on the way. So each
// shadow that the loop starts with is *pinned*: it stays part of the state to the end.
#pragma once

#include <memory>
#include <vector>

#include "gc/image.h"
#include "runtime/call.h"
#include "runtime/key.h"

namespace adjoin::runtime::checkpoint {

// The memory that holds a state's adjoints. The lists of two copies of a state correspond.
using Adjoints = std::vector<gc::View>;

// Leaves zeros in `from`.
void move_adjoints(const Adjoints& from, const Adjoints& to);

class State {
 public:
  // Starts as the caller's own memory.
  State(Call& call, const jit::Site& site, const std::byte* frame);

  // Makes the copies that all replays share. May collect.
  void save_overwritten(Call& call);
  [[nodiscard]] std::int64_t overwritten_bytes() const { return overwritten_bytes_; }

  [[nodiscard]] std::byte* frame() { return value_.data(); }
  [[nodiscard]] std::unique_ptr<gc::Image> save(const Call& call) const;
  // The size of what `save` would give.
  [[nodiscard]] std::int64_t bytes(const Call& call) const;
  // Becomes a private copy of what was saved. May collect.
  void restore(Call& call, gc::Image& image);
  // Lets go of the memory that it refers to.
  void forget();

  [[nodiscard]] Adjoints adjoints(const Call& call) const;
  // Of its primal numbers.
  [[nodiscard]] Key digest(const Call& call) const;

  void trace(gc::Tracer& tracer);

 private:
  void pin_shadows(const Call& call);

  const jit::Site& site_;
  std::vector<std::byte> value_;   // the frame, and then the pins
  std::vector<std::byte> shared_;  // a frame, for the references that no checkpoint copies
  gc::Record record_;              // the references of `value_`
  gc::Record shared_record_;
  std::vector<gc::Slot> primals_;
  std::vector<gc::Slot> shadows_;
  std::vector<gc::Slot> overwritten_;
  std::int64_t overwritten_bytes_ = 0;
  std::unique_ptr<gc::Image> saving_;  // during `save_overwritten`
};

}  // namespace adjoin::runtime::checkpoint
