// The dominator tree of a graph whose entry is node 0, by Lengauer and Tarjan's method.
//
// Nothing here recurses, since a host's function may be a chain of a million blocks.
#pragma once

#include <cstddef>
#include <limits>
#include <vector>

namespace adjoin::ir::cfg {

using NodeId = std::size_t;
using NodeIds = std::vector<NodeId>;

inline constexpr NodeId no_node = std::numeric_limits<NodeId>::max();

class Dominators {
 public:
  explicit Dominators(const std::vector<NodeIds>& successors);

  // The reachable nodes in reverse postorder: only an edge that closes a cycle goes backwards.
  [[nodiscard]] const NodeIds& order() const { return order_; }
  // The same nodes, each followed at once by all that it dominates.
  [[nodiscard]] const NodeIds& preorder() const { return preorder_; }

  // These take reachable nodes.
  [[nodiscard]] NodeId parent(NodeId node) const { return parent_[node]; }
  [[nodiscard]] std::size_t subtree_size(NodeId node) const { return size_[node]; }
  [[nodiscard]] bool dominates(NodeId a, NodeId b) const {
    return first_[a] <= first_[b] && first_[b] < first_[a] + size_[a];
  }

 private:
  NodeIds order_;
  NodeIds preorder_;
  NodeIds parent_;
  std::vector<std::size_t> first_;  // each node's place in preorder_
  std::vector<std::size_t> size_;
};

// Appends to `postorder` the nodes that `start` reaches through nodes for which `enter` holds. It
// is asked once for each edge, as enter(node, from), and must mark what it lets in.
template <class Successors, class Enter>
void search(NodeId start, const Successors& successors_of, const Enter& enter, NodeIds& postorder) {
  if (!enter(start, no_node)) return;
  std::vector<std::pair<NodeId, std::size_t>> path{{start, 0}};
  while (!path.empty()) {
    const NodeId node = path.back().first;
    const NodeIds& successors = successors_of(node);
    if (path.back().second == successors.size()) {
      postorder.push_back(node);
      path.pop_back();
    } else if (const NodeId next = successors[path.back().second++]; enter(next, node)) {
      path.emplace_back(next, 0);
    }
  }
}

}  // namespace adjoin::ir::cfg
