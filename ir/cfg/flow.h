// The graph that restructuring works on. Its edges carry nothing: a block's parameters have become
// variables, which each edge writes and the block reads, so edges can be redirected freely.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "ir/cfg/blocks.h"
#include "ir/cfg/dominators.h"

namespace adjoin::ir::cfg {

// How a node is left.
enum class Way : std::uint8_t {
  exit,
  jump,
  branch,
  attempt,  // to the first successor if its operations fail, and otherwise to the second, if any
  loop,     // it is a *preheader*: the one way into a loop, whose header is its successor
};

struct Node {
  Way way = Way::jump;
  std::vector<Op*> ops;
  NodeIds successors;
  NodeIds predecessors;
  Value* condition = nullptr;
  LocationId location = 0;
  Values slots;           // the variables that hold its parameters
  Values error_slots;     // of an attempt: its handler's
  Values declarations;    // variables to declare ahead of it, and of all that it dominates
  NodeId loop = no_node;  // the preheader of the innermost loop that it is in
};

class Flow {
 public:
  Flow(Function& function, std::vector<Block> blocks);

  Function& fn;
  std::deque<Node> nodes;  // the first is the entry, which nothing jumps to

  NodeId add(Node node);  // and makes it a predecessor of its successors
  // Its declaration is in no region yet.
  Value* make_variable(const Type& type);
  Op* make_read(Value* variable, LocationId at);
  Op* make_write(Value* variable, Value* value, LocationId at);

  [[nodiscard]] Dominators dominators() const;
  [[nodiscard]] NodeId header_of(NodeId loop) const { return nodes[loop].successors.front(); }
  // Everything is in `no_node`.
  [[nodiscard]] bool is_in(NodeId node, NodeId loop) const;

 private:
  void read_parameters(const Block& block, Node& head);
  void link(Block& block, NodeId head);
};

// Finds the loops and gives each a preheader. A cycle with several ways in becomes a loop whose
// header goes to one of them by a *dispatch variable*, so nothing is copied.
void find_loops(Flow& flow);

// The node whose own operations define each value, if one does.
using Homes = ValueMap<std::optional<NodeId>>;
Homes find_homes(const Flow& flow);

// Passes through variables the values that dispatching has cut off from their uses, and those of a
// loop's header that are used after the loop.
void demote_values(Flow& flow, const Dominators& dominators);

}  // namespace adjoin::ir::cfg
