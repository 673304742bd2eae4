// Guesses the cycles that an iteration of a loop takes, in each way that it can be compiled.
//
// Counts are unknown until the code runs, so a loop is taken to make a few dozen iterations, and
// fewer if its bounds move with an outer loop, as a triangle's do. Only the ratios matter.
#pragma once

#include <cstdint>

#include "ir/analysis/lockstep.h"
#include "ir/analysis/rows.h"

namespace adjoin::ir {

enum class Arrangement : std::uint8_t {
  plain,   // one iteration after another. LLVM may vectorise the innermost loop
  jammed,  // a few in lockstep, as copies of the scalar code, for LLVM to vectorise as before
  lanes,   // many in lockstep, in the lanes of vectors
};

inline constexpr int jammed_copies = 4;
inline constexpr int outer_copies = 2;  // of a jammed loop around jammed loops
inline constexpr int vectors_in_lockstep = 4;

class LoopCosts {
 public:
  LoopCosts(const Nesting& nesting, const LinearForms& forms,
            const ValueMap<std::vector<Use>>& uses)
      : nesting_(nesting), forms_(forms), uses_(uses) {}

  // `lockstep` is null for the plain arrangement, in which an inner loop costs what was `settle`d.
  [[nodiscard]] double of_iteration(const Op& loop, Arrangement arrangement,
                                    const Lockstep* lockstep,
                                    std::span<const Row> packed = {}) const;
  void settle(const Op& loop, double iteration) { settled_[&loop] = iteration; }

 private:
  class Tally;

  const Nesting& nesting_;
  const LinearForms& forms_;
  const ValueMap<std::vector<Use>>& uses_;
  OpMap<double> settled_;
};

}  // namespace adjoin::ir
