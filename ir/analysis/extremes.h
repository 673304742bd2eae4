// Running maxima and minima of floats, in which the first of equal candidates wins.
#pragma once

#include <optional>
#include <vector>

#include "ir/analysis/uses.h"

namespace adjoin::ir {

struct Extreme {
  std::size_t position = 0;  // among what the loop carries
  bool is_maximum = false;
  Value* candidate = nullptr;
  // The test that the candidate is better. Null if there is only a `max` or a `min`.
  Value* wins = nullptr;
  // The other carried values that are replaced when it does, and used for nothing else.
  std::vector<std::size_t> companions;
};

// What the loop carries at `k`, if nothing in the loop but the contest itself depends on it.
std::optional<Extreme> find_extreme(const ValueMap<std::vector<Use>>& uses, const Op& loop,
                                    std::size_t k);

}  // namespace adjoin::ir
