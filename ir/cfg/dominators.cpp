// The dominator tree of a graph.
#include "ir/cfg/dominators.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace adjoin::ir::cfg {
namespace {

// Works on nodes numbered in the order in which a depth-first search meets them.
class Semidominators {
 public:
  Semidominators(const NodeIds& tree, const std::vector<NodeIds>& predecessors)
      : dominator(tree.size(), no_node),
        semi_(tree.size()),
        least_(tree.size()),
        ancestor_(tree.size(), no_node) {
    std::iota(semi_.begin(), semi_.end(), 0);
    least_ = semi_;
    std::vector<NodeIds> waiting(tree.size());
    for (NodeId node = tree.size() - 1; node > 0; --node) {
      for (const NodeId from : predecessors[node]) {
        semi_[node] = std::min(semi_[node], semi_[least_above(from)]);
      }
      waiting[semi_[node]].push_back(node);
      ancestor_[node] = tree[node];
      for (const NodeId below : std::exchange(waiting[tree[node]], {})) {
        const NodeId least = least_above(below);
        dominator[below] = semi_[least] < semi_[below] ? least : tree[node];
      }
    }
    for (NodeId node = 1; node < tree.size(); ++node) {
      if (dominator[node] != semi_[node]) dominator[node] = dominator[dominator[node]];
    }
  }

  NodeIds dominator;

 private:
  // The node with the least semidominator on the linked path above `node`, which it shortens.
  NodeId least_above(NodeId node) {
    if (ancestor_[node] == no_node) return node;
    NodeIds path;
    for (NodeId at = node; ancestor_[ancestor_[at]] != no_node; at = ancestor_[at]) {
      path.push_back(at);
    }
    for (; !path.empty(); path.pop_back()) {
      const NodeId at = path.back();
      const NodeId above = ancestor_[at];
      if (semi_[least_[above]] < semi_[least_[at]]) least_[at] = least_[above];
      ancestor_[at] = ancestor_[above];
    }
    return least_[node];
  }

  NodeIds semi_;
  NodeIds least_;
  NodeIds ancestor_;
};

}  // namespace

Dominators::Dominators(const std::vector<NodeIds>& successors)
    : parent_(successors.size(), no_node), first_(successors.size()), size_(successors.size(), 1) {
  NodeIds number(successors.size(), no_node);
  NodeIds numbered;
  NodeIds tree;
  std::vector<NodeIds> predecessors;
  const auto enter = [&](NodeId node, NodeId from) {
    const bool is_new = number[node] == no_node;
    if (is_new) {
      number[node] = numbered.size();
      numbered.push_back(node);
      tree.push_back(from == no_node ? no_node : number[from]);
      predecessors.emplace_back();
    }
    if (from != no_node) predecessors[number[node]].push_back(number[from]);
    return is_new;
  };
  search(0, [&](NodeId node) -> const NodeIds& { return successors[node]; }, enter, order_);
  std::ranges::reverse(order_);

  const NodeIds dominator = Semidominators(tree, predecessors).dominator;
  for (NodeId k = numbered.size() - 1; k > 0; --k) {
    parent_[numbered[k]] = numbered[dominator[k]];
    size_[parent_[numbered[k]]] += size_[numbered[k]];
  }
  preorder_.resize(order_.size());
  std::vector<std::size_t> placed(successors.size(), 1);  // how much of each subtree is laid out
  for (const NodeId node : order_) {
    if (const NodeId above = parent_[node]; above != no_node) {
      first_[node] = first_[above] + placed[above];
      placed[above] += size_[node];
    }
    preorder_[first_[node]] = node;
  }
}

}  // namespace adjoin::ir::cfg
