// Finds a graph's loops from the outside in. A loop is a strongly connected component, and the
// loops inside it are the components that remain once its header is taken out.
#include <algorithm>
#include <span>
#include <utility>

#include "ir/builder.h"
#include "ir/cfg/flow.h"

namespace adjoin::ir::cfg {
namespace {

// A state machine can nest its cycles as deep as it has states. At this depth every node of a cycle
// is dispatched to, which leaves no cycle inside it.
constexpr int max_loop_depth = 48;

class LoopFinder {
 public:
  explicit LoopFinder(Flow& flow) : flow_(flow) {}

  void find_among(const NodeIds& members, NodeId around, int depth) {
    for (const NodeIds& component : components(members)) {
      const NodeIds& successors = flow_.nodes[component.front()].successors;
      if (component.size() > 1 || std::ranges::count(successors, component.front()) > 0) {
        make_loop(component, around, depth);
      }
    }
  }

 private:
  void mark(const NodeIds& members) {
    marks_.resize(flow_.nodes.size());
    ++mark_;
    for (const NodeId member : members) marks_[member] = mark_;
  }

  [[nodiscard]] bool is_marked(NodeId node) const {
    return node < marks_.size() && marks_[node] == mark_;
  }

  // Kosaraju's method: search forwards, then backwards from what finished last.
  std::vector<NodeIds> components(const NodeIds& members) {
    const auto enter = [&](NodeId node, NodeId) {
      return is_marked(node) && std::exchange(marks_[node], 0) != 0;
    };
    const auto forwards = [&](NodeId node) -> auto& { return flow_.nodes[node].successors; };
    const auto backwards = [&](NodeId node) -> auto& { return flow_.nodes[node].predecessors; };
    NodeIds finished;
    mark(members);
    for (const NodeId member : members) search(member, forwards, enter, finished);
    std::vector<NodeIds> found;
    mark(members);
    for (; !finished.empty(); finished.pop_back()) {
      if (is_marked(finished.back()))
        search(finished.back(), backwards, enter, found.emplace_back());
    }
    return found;
  }

  void make_loop(NodeIds members, NodeId around, int depth) {
    mark(members);
    NodeIds entries;
    std::ranges::copy_if(members, std::back_inserter(entries), [&](NodeId node) {
      const auto is_inside = [&](NodeId from) { return is_marked(from); };
      return depth == max_loop_depth ||
             !std::ranges::all_of(flow_.nodes[node].predecessors, is_inside);
    });
    const LocationId location = flow_.nodes[entries.front()].location;
    const NodeId loop = flow_.add({.way = Way::loop, .location = location, .loop = around});
    for (const NodeId member : members) flow_.nodes[member].loop = loop;

    NodeId header = entries.front();
    if (entries.size() == 1) {
      redirect(header, false, loop);
      std::erase(members, header);
      // The edges into the preheader write these, so they are declared as if they were its own.
      flow_.nodes[loop].slots = std::exchange(flow_.nodes[header].slots, {});
    } else {
      header = dispatch(entries, loop);
    }
    flow_.nodes[loop].successors = {header};
    flow_.nodes[header].predecessors.push_back(loop);
    find_among(members, loop, depth + 1);
  }

  // Sends the edges that reach `node` from inside the marked loop, or from outside it, to
  // `instead`.
  void redirect(NodeId node, bool from_inside, NodeId instead) {
    std::erase_if(flow_.nodes[node].predecessors, [&](NodeId from) {
      if (is_marked(from) != from_inside) return false;
      std::ranges::replace(flow_.nodes[from].successors, node, instead);
      flow_.nodes[instead].predecessors.push_back(from);
      return true;
    });
  }

  // Gives the new header.
  NodeId dispatch(const NodeIds& entries, NodeId loop) {
    Value* which = flow_.make_variable(TypeKind::i64);
    which->name = "entry";
    Values& outermost = flow_.nodes[0].declarations;
    outermost.push_back(which);
    NodeIds inner_setters;
    for (std::size_t k = 0; k < entries.size(); ++k) {
      Node& entry = flow_.nodes[entries[k]];
      std::ranges::copy(std::exchange(entry.slots, {}), std::back_inserter(outermost));
      const auto add_setter = [&](NodeId within) {
        Op* write =
            flow_.make_write(which, flow_.fn.integer(static_cast<std::int64_t>(k)), entry.location);
        return flow_.add({.ops = {write}, .location = entry.location, .loop = within});
      };
      inner_setters.push_back(add_setter(loop));
      redirect(entries[k], true, inner_setters.back());
      if (entry.predecessors.empty()) continue;
      const NodeId outer_setter = add_setter(flow_.nodes[loop].loop);
      redirect(entries[k], false, outer_setter);
      connect(outer_setter, loop);
    }
    const NodeId header = decide(entries, 0, which, loop);
    for (const NodeId setter : inner_setters) connect(setter, header);
    return header;
  }

  void connect(NodeId from, NodeId to) {
    flow_.nodes[from].successors.push_back(to);
    flow_.nodes[to].predecessors.push_back(from);
  }

  // A binary search for the entry that `which` names. The first of `entries` has number `first`.
  NodeId decide(std::span<const NodeId> entries, std::size_t first, Value* which, NodeId loop) {
    if (entries.size() == 1) return entries.front();
    const std::size_t half = entries.size() / 2;
    Node test{.way = Way::branch, .location = flow_.nodes[loop].location, .loop = loop};
    test.successors = {decide(entries.first(half), first, which, loop),
                       decide(entries.subspan(half), first + half, which, loop)};
    Builder b(flow_.fn, test.ops, test.location);
    test.condition =
        b.binary(Opcode::lt, b.read(which), b.integer(static_cast<std::int64_t>(first + half)));
    return flow_.add(std::move(test));
  }

  Flow& flow_;
  std::vector<std::size_t> marks_;
  std::size_t mark_ = 0;
};

}  // namespace

void find_loops(Flow& flow) { LoopFinder(flow).find_among(flow.dominators().order(), no_node, 0); }

}  // namespace adjoin::ir::cfg
