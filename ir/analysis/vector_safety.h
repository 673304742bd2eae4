// When LLVM may be told that an innermost loop's iterations are independent. It then checks
// nothing.
#pragma once

#include <unordered_set>

#include "ir/analysis/independence.h"
#include "ir/analysis/lockstep.h"

namespace adjoin::ir {

class VectorSafety {
 public:
  using Loops = std::unordered_set<const Op*>;

  VectorSafety(const Effects& effects, const Function& fn, const LinearForms& forms,
               const Independence& independence)
      : effects_(effects),
        fn_(fn),
        nesting_(effects.in(fn).nesting),
        forms_(forms),
        independence_(independence) {}

  [[nodiscard]] bool is_independent(const Op& loop) const;
  // Whether those of the loops that lie inside this one are still so once it is jammed.
  [[nodiscard]] bool survives_jamming(const Op& loop, const Lockstep& lockstep,
                                      const Loops& independent) const;

 private:
  [[nodiscard]] bool can_jam_sums(const Op& loop, const Op& a, const Op& b,
                                  const Lockstep& lockstep) const;
  [[nodiscard]] bool differ_on(const Op& a, const Op& b, std::size_t axis) const;
  [[nodiscard]] bool is_contiguous(const Op& loop, const Op& access) const;
  [[nodiscard]] bool may_swap_wrongly(const Op& loop, const Op& first, const Op& later) const;

  const Effects& effects_;
  const Function& fn_;
  const Nesting& nesting_;
  const LinearForms& forms_;
  const Independence& independence_;
};

}  // namespace adjoin::ir
