// Turns one derivative into a batch of them, which share the primal and the tape.
//
// It runs after differentiation. A value is *wide* if it depends on a tangent, an adjoint or a
// shadow, and each operation on a wide value is repeated for each lane, side by side. So a loop
// that vectorised still does, and in one that did not, the lanes can fill a vector instead. It
// needs to know no rule of differentiation, only that all lanes' shadows have one structure.
#pragma once

#include <cstddef>
#include <vector>

#include "ad/signature.h"
#include "ir/analysis/origins.h"

namespace adjoin::ad {

class Batch {
 public:
  // A value in one of the lists of pipeline.h.
  struct Item {
    std::size_t leaves = 0;
    bool is_wide = false;
  };
  struct Lists {
    std::vector<Item> parameters;
    std::vector<Item> results;
  };

  Batch() = default;
  Batch(const ir::Function& method, const Signature& signature);

  // The module is in core form, with its marks. Throws Fault::unsupported if the lanes would have
  // to take different paths.
  void widen(ir::Module& module, ir::Boundary& boundary) const;

 private:
  std::size_t width_ = 1;
  std::vector<Lists> entries_;
};

// Before differentiation: makes what has no batched derivative an error, if it is reached.
void refuse_in_batch(ir::Function& fn);

}  // namespace adjoin::ad
