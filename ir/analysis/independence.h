// Whether the iterations of a `for` meet in memory.
#pragma once

#include <vector>

#include "ir/analysis/effects.h"
#include "ir/analysis/linear.h"

namespace adjoin::ir {

class Independence {
 public:
  Independence(const Effects& effects, const Function& fn, const LinearForms& forms)
      : module_(effects), effects_(effects.in(fn)), forms_(forms) {}

  // Whether no two iterations touch one element by these accesses, of which the first writes.
  [[nodiscard]] bool are_apart(const Op& loop, const Op& write, const Op& other) const;

  enum class Sums : std::uint8_t { commute, conflict };
  // The same for every pair.
  [[nodiscard]] bool are_apart(const Op& loop, const std::vector<const Op*>& accesses,
                               Sums sums) const;

 private:
  const Effects& module_;
  const FunctionEffects& effects_;
  const LinearForms& forms_;
};

// Whether a form can be computed before `scope` starts.
bool is_fixed_in(const Nesting& nesting, const Op& scope, const Linear& form);

// Whether it is a write whose result the caller is entitled to, even after a failure.
bool outlives_failure(const Origins& origins, const Op& access);

}  // namespace adjoin::ir
