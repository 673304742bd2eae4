// Recognises the loops of a graph that count: the header compares a counter with a bound that does
// not change, and every way back adds 1 to the counter, or takes 1 from it. Such a loop becomes a
// `for`, which reverses without a record of its iterations, and can be vectorised.
#pragma once

#include <map>
#include <vector>

#include "ir/cfg/flow.h"

namespace adjoin::ir::cfg {

struct Counting {
  Value* counter = nullptr;  // a variable
  Value* bound = nullptr;
  std::vector<Op*> invariants;  // the header's operations that can run before the loop
  bool is_down = false;
  bool is_inclusive = false;  // the counter reaches the bound
  NodeId body = no_node;      // the header's two successors
  NodeId exit = no_node;
};

// Keyed by preheader. demote_values must have run.
std::map<NodeId, Counting> find_counted_loops(const Flow& flow, const Dominators& dominators);

}  // namespace adjoin::ir::cfg
