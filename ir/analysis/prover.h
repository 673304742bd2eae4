// Proves inequalities between integers, from loop bounds and from the conditions that it is told.
// It eliminates one atom at a time by a known bound, and gives up after a fixed number of steps.
#pragma once

#include <vector>

#include "ir/analysis/linear.h"

namespace adjoin::ir {

class Prover {
 public:
  explicit Prover(const LinearForms& forms) : forms_(forms) {}

  // Takes it that a bool has that value, until `forget_since` an earlier `mark`.
  void assume(Value* condition, bool truth);
  void assume_entered(const Op& counted_loop);
  [[nodiscard]] std::size_t mark() const { return filed_.size(); }
  void forget_since(std::size_t mark);

  [[nodiscard]] bool is_nonnegative(const Linear& form) const;

 private:
  void assume_nonnegative(const Linear& form);
  // Forms that are not negative, and that mention `atom`.
  [[nodiscard]] std::vector<Linear> facts_about(Value* atom, bool wants_lower_bound) const;
  bool prove(const Linear& form, int depth, int& fuel) const;

  const LinearForms& forms_;
  ValueMap<std::vector<Linear>> facts_;
  Values filed_;
};

}  // namespace adjoin::ir
