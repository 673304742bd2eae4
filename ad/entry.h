// The entry function's side of differentiation: where its shadows and seeds come from, and in what
// order everything is passed.
#pragma once

#include "ad/differentiate.h"
#include "ad/reverse.h"

namespace adjoin::ad {

EntryActivity activity_of_leaves(const Request& request);

ir::Value* prepend_tape_parameter(ir::Function& fn);
ir::Value* prepend_new_tape(ir::Function& fn);

class Entry {
 public:
  Entry(const ir::Module& module, const Request& request, const EntryActivity& leaves,
        const ActivityAnalysis& activity);

  [[nodiscard]] ir::Function& function() const { return fn_; }
  [[nodiscard]] const ir::Boundary& boundary() const { return boundary_; }

  void forward(const ForwardSweep& sweep);
  // `reverse` is the pullback, or the entry itself.
  void reverse(const Primal& primal, ReverseModule& shared, const ForwardSweep& sweep,
               ir::Function& reverse);

 private:
  ReverseRequest start_reverse(const ForwardSweep& sweep, ir::Function& reverse);
  void add_shadow_parameters();
  void add_shadow_results();

  const ir::Module& module_;
  const Request& request_;
  const EntryActivity& leaves_;
  const ActivityAnalysis& activity_;
  ir::Function& fn_;
  const ir::Values parameters_;  // the primal ones
  ir::Values shadow_parameters_;
  Derivatives derivatives_;
  ir::Boundary boundary_;
};

}  // namespace adjoin::ad
