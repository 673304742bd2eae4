// Differentiates a module in core form, in place, and gives its entries the signatures that
// pipeline.h describes.
#pragma once

#include <vector>

#include "ad/signature.h"
#include "ir/analysis/origins.h"

namespace adjoin::ad {

struct Request {
  Signature signature;
  ir::Boundary boundary;
  std::vector<int> results;  // for each yield of the entry, the result that it is a leaf of
  // As a `dynamic` operation has them: all shadows after all primals, not each after its own.
  bool is_dispatched = false;
};

// Gives the new boundary, in which a shadow counts as an argument of its own. In split mode its
// second entry is the pullback. The code has variables.
ir::Boundary differentiate(ir::Module& module, const Request& request);

}  // namespace adjoin::ad
