// What is asked of a method: the mode, and the activity of each argument and result.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/ir.h"

namespace adjoin::ad {

enum class Mode : std::uint8_t { primal, forward, reverse, split };

enum class Activity : std::uint8_t { constant, active, duplicated, duplicated_no_need, mixed };

// Whether a value comes with a shadow of its own type.
inline bool has_shadow(Activity activity) { return activity >= Activity::duplicated; }

// Whether, in reverse mode, an argument's gradient is returned, or a result takes a seed.
inline bool is_by_value(Activity activity) {
  return activity == Activity::active || activity == Activity::mixed;
}

struct Signature {
  Mode mode = Mode::primal;
  std::vector<Activity> arguments;
  std::vector<Activity> results;
  // For each argument, or empty: the caller will not write its memory between the two passes.
  std::vector<bool> unmodified;
  bool strict = false;
  // The caller throws its shadows away after a failure, so the two sweeps may fuse.
  bool disposable_shadows = false;
  std::size_t width = 1;  // how many times each shadow, seed and gradient stands
  // In bytes, or 0 for none. The code depends only on whether there is one.
  std::uint64_t tape_budget = 0;
  bool measures_tape = false;  // the code counts the bytes that each operation records
};

// Throws Fault::invalid_activity, at the function's location, unless each activity suits its type.
void check_signature(const ir::Module& module, const ir::Function& fn, const Signature& signature);

}  // namespace adjoin::ad
