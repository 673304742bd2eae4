// Derivatives inside a function: turns each `autodiff` into a call of ordinary code.
//
// The innermost is differentiated first, by a pipeline of its own that knows nothing of its
// callers. So each level has its own tangents and shadows, which the next one treats as any other
// data, and two perturbations cannot be confused.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ad/differentiate.h"
#include "ad/pipeline.h"

namespace adjoin::ad {

// As a Program, but not yet vectorised, and with its marks.
struct Inner {
  ir::Module module;
  std::string entry;
  std::vector<bool> writes;
};

using DeriveInner = std::function<Inner(const ir::Function&, Signature, Sharing)>;

void expand_autodiff(ir::Module& module, const DeriveInner& derive);

// The rest are steps of the inner pipeline. The first two make what it cannot do an error, if that
// is reached: dynamic calls, tasks, and writes that a thunk would have to undo in the caller's
// shadows.
void refuse_in_inner(ir::Function& fn);
void refuse_restructuring(ir::Module& module, const Request& request);

// A thunk's private shadows and tape last as long as its call, in which an inner derivative may run
// many times. This gives it new shadows for each run, and a tape that all runs share.
void own_shadows(ir::Function& fn, Sharing sharing);

// Replaces each operation that `is_refused` by `unsupported`.
void refuse_all(ir::Function& fn, const std::function<bool(const ir::Op&)>& is_refused,
                const std::string& message);

// Makes parallel loops plain ones, and refuses tasks with that message.
void run_serially(ir::Function& fn, const std::string& message);

// Removes the flag `derived`, which only differentiation and batches read.
void clear_marks(ir::Function& fn);

}  // namespace adjoin::ad
