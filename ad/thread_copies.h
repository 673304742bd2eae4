// Zeroed copies of an adjoint array, so that chunks which run at once add to different memory. The
// first slot uses the array itself.
#pragma once

#include "ir/builder.h"

namespace adjoin::ad {

bool can_copy(const ir::Type& array);

class ThreadCopies {
 public:
  // Emits the choice, and the allocation. `work` is about how many sums there will be, as an f64.
  ThreadCopies(ir::Value* array, ir::Value* slots, ir::Value* work, ir::Builder& b);

  // In the chunk's function: the array that this slot adds to.
  static ir::Value* choose(ir::Value* array, ir::Value* copies, ir::Value* slot, ir::Builder& b);
  // Emits the sum of the copies into the array.
  void merge(ir::Builder& b) const;

  ir::Value* are_made;  // or none are needed
  ir::Value* arrays;    // with one more axis, which is empty if they are not made

 private:
  ir::Value* array_;
  ir::Value* count_;
};

}  // namespace adjoin::ad
