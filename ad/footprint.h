// The box of elements that a load can touch during one run of a loop.
//
// A box is only given if copying it cannot cost much more than the loop itself: the diagonal of a
// matrix has a box, but no footprint.
#pragma once

#include <optional>
#include <vector>

#include "ad/primal.h"

namespace adjoin::ad {

struct Extent {
  ir::Linear first;
  ir::Linear last;
};

struct Footprint {
  const ir::Op* scope = nullptr;
  std::vector<std::optional<Extent>> axes;  // nothing for all of an axis
  bool is_reused = false;                   // several iterations read one element
};

std::optional<Footprint> footprint_of(const Primal& primal, const ir::Op& load,
                                      const ir::Op& scope);

// Widens `into` to hold `other` too, if they differ by only a few elements.
bool absorb(Footprint& into, const Footprint& other);

}  // namespace adjoin::ad
