// Who uses each value, and the running sums that this reveals.
#pragma once

#include <optional>
#include <vector>

#include "ir/ir.h"

namespace adjoin::ir {

struct Use {
  Op* op = nullptr;          // the user; for a yield, the region's owner, or null at the top
  Region* region = nullptr;  // not null for a yield
  std::size_t index = 0;     // among the operands or the yields
};

// Leaves out the uses in regions that can only fail, if `doomed` says so.
enum class Doomed : std::uint8_t { counted, ignored };
ValueMap<std::vector<Use>> find_uses(Function& fn, Doomed doomed);

// The values that each equal some start plus terms that do not depend on it, through additions,
// branches and loops, when all that is done with them is to end in one other use.
struct RunningSum {
  std::vector<Op*> additions;
  Use end;
};

std::optional<RunningSum> trace_sum(const ValueMap<std::vector<Use>>& uses, Value* start);

// The running sum that a loop carries at position `k`, if that is what it is.
std::optional<RunningSum> carried_sum(const ValueMap<std::vector<Use>>& uses, const Op& loop,
                                      std::size_t k);

// The values that a region uses but does not define, each once, and without the constants.
Values free_values(const Region& body);

// The position of a result or a carried argument among its operation's results.
std::size_t result_position(const Value& value);

// The values that a result of `if`, `select` or a loop, or a carried argument, can stand for.
// Empty for any other value.
Values merged_values(const Value& value);

}  // namespace adjoin::ir
