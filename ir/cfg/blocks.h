// The front door for a host whose IR is a control-flow graph: basic blocks in, regions out.
//
// Differentiation needs structure, since a loop is reversed as a loop. Finding it here, once,
// spares every host the work. The result is linear in the graph's size, and its depth is bounded
// whatever the graph's shape.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "ir/ir.h"

namespace adjoin::ir::cfg {

struct Edge {
  std::size_t target = 0;
  Values arguments;
};

struct Block {
  Region code;              // its arguments are the block's parameters, and it yields nothing
  std::vector<Edge> edges;  // none if `code` ends in an exit; two for a branch
  Value* condition = nullptr;
  // Where a failure of `code` goes. Its parameters are the first few that a `catch` can have.
  std::optional<std::size_t> handler;
  LocationId location = 0;
};

// Makes `blocks`, of which the first is the entry, the operations of `fn`. Its yields must be
// zeros. Each use in a reachable block must be dominated by its definition; the others are dropped.
void restructure(Function& fn, std::vector<Block> blocks);

}  // namespace adjoin::ir::cfg
