// How the reverse sweep refers to primal values, before it is decided where they come from.
//
// Each primal region that is reversed has a *twin*, which runs once for each time that it did. The
// reverse code *recalls* a primal value, and gets a placeholder that belongs to the twin of the
// value's own region. The tape's planner later fills each twin's start with the pops, loads and
// arithmetic that define its placeholders.
#pragma once

#include <deque>
#include <unordered_map>
#include <vector>

#include "ir/analysis/nesting.h"
#include "ir/ir.h"

namespace adjoin::ad {

struct Twin {
  ir::Region* primal = nullptr;
  ir::Op* primal_op = nullptr;  // null for the function's body
  // Null for a sweep region (see fusion.h), which is its own twin.
  ir::Region* reverse = nullptr;
  ir::Op* reverse_op = nullptr;
  std::vector<Twin*> children;

  // Of a loop: the `if` that skips its reverse when no adjoint enters. A loop that pops can be
  // neither skipped nor run in another order.
  ir::Op* skip = nullptr;
  bool is_order_free = false;
  bool calls_pullback = false;

  std::vector<ir::Op*> prologue;  // goes before the region's other operations
  std::vector<ir::Op*> epilogue;  // of a sweep region: its reverse code

  [[nodiscard]] bool is_sweep() const { return reverse == nullptr; }
};

class Twins {
 public:
  // Nothing more may be added to `primal` that will be recalled. `reverse` may be the same
  // function.
  Twins(ir::Function& primal, ir::Function& reverse)
      : nesting(primal), primal_fn(primal), reverse_fn(reverse) {}

  Twin& add(Twin twin, Twin* parent);
  [[nodiscard]] Twin& of(const ir::Value& value) const { return of(*nesting.region(value)); }
  [[nodiscard]] Twin& of(const ir::Region& region) const { return *by_region_.at(&region); }
  [[nodiscard]] Twin& root() { return twins_.front(); }

  // Says that the reverse function has a parameter of the primal one as its own.
  void give(const ir::Value* parameter, ir::Value* same) { given_[parameter] = same; }
  // The value itself or its equal, if the reverse code can simply use that; or else null.
  [[nodiscard]] ir::Value* at_hand(ir::Value* value) const;
  ir::Value* recall(ir::Value* value);
  ir::Values recall(std::span<ir::Value* const> values);
  [[nodiscard]] const ir::Values& recalled() const { return recalled_; }

  // Where to emit code that is to go just before or after an operation, in either function.
  std::vector<ir::Op*>& before(const ir::Op& op) { return before_[&op]; }
  std::vector<ir::Op*>& after(const ir::Op& op) { return after_[&op]; }
  // Puts all of that in place, with the prologues and epilogues.
  void splice();

  const ir::Nesting nesting;
  ir::Function& primal_fn;
  ir::Function& reverse_fn;

 private:
  std::deque<Twin> twins_;
  std::unordered_map<const ir::Region*, Twin*> by_region_;
  ir::ValueMap<ir::Value*> given_;
  ir::ValueMap<ir::Value*> placeholders_;
  ir::Values recalled_;
  std::unordered_map<const ir::Op*, std::vector<ir::Op*>> before_;
  std::unordered_map<const ir::Op*, std::vector<ir::Op*>> after_;
};

}  // namespace adjoin::ad
