// Lays out a graph, whose loops have been found, as regions.
//
// A node with one way in is written where that edge is. Any other is a *follower* of its dominator:
// it comes after a `block` that holds the dominator's code, and an edge to it is a `break`. A node
// that a loop leads out to follows the loop's preheader. A back edge is a `continue`.
//
// The last follower, and the larger side of a branch, are not nested in anything, so chains stay
// flat. Where regions would still nest too deep, the remaining nodes are put *in file*: one after
// another, each under a test of a variable that says which is next.
#include <algorithm>
#include <limits>
#include <map>
#include <ranges>
#include <utility>

#include "ir/builder.h"
#include "ir/cfg/counted.h"
#include "ir/cfg/flow.h"
#include "ir/clone.h"
#include "ir/passes/repair_scopes.h"

namespace adjoin::ir::cfg {
namespace {

constexpr int depth_per_loop = 32;  // how much deeper than its loop a node may be nested
constexpr int depth_in_all = 400;   // past which only loops nest

struct Depth {
  int now = 0;
  int limit = depth_per_loop;

  [[nodiscard]] Depth plus(int more) const { return {now + more, limit}; }
};

struct File {
  Value* next = nullptr;
  Op* current = nullptr;  // the block around the node being written
};

struct Placement {
  std::size_t rank = 0;  // in reverse postorder
  NodeIds followers;
  NodeIds inlined;
  // If it is not inlined, an edge to it is an exit from `target`, or else goes through `file`.
  Op* target = nullptr;
  const File* file = nullptr;
};

class Restructuring {
 public:
  explicit Restructuring(Flow& flow)
      : flow_(flow), fn_(flow.fn), dominators_(flow.dominators()), placed_(flow.nodes.size()) {}

  void run() {
    demote_values(flow_, dominators_);
    counted_ = find_counted_loops(flow_, dominators_);
    keep_failures_in_loops();
    place_nodes();
    write_tree(0, fn_.body, {});
    repair_scopes(fn_);
    if (fn_.body.ends_in_exit() && fn_.body.ops.back()->is(Opcode::return_)) {
      fn_.body.yields = fn_.body.ops.back()->operands;
      fn_.body.ops.pop_back();
    }
  }

 private:
  // A node that can only fail is on no cycle, but leaving a loop to reach it would take a `break`,
  // and a `for` with a `break` loses its trip count. So it joins the loop that it is reached from.
  void keep_failures_in_loops() {
    const NodeIds& order = dominators_.order();
    std::vector<bool> is_doomed(flow_.nodes.size());
    for (const NodeId id : std::views::reverse(order)) {
      const Node& node = flow_.nodes[id];
      is_doomed[id] =
          node.way == Way::exit
              ? !node.ops.back()->is(Opcode::return_)
              : std::ranges::all_of(node.successors, [&](NodeId next) { return is_doomed[next]; });
    }
    for (const NodeId id : order) {
      if (!is_doomed[id] || id == 0) continue;
      Node& node = flow_.nodes[id];
      NodeId loop = flow_.nodes[node.predecessors.front()].loop;
      for (const NodeId from : node.predecessors) {
        while (!flow_.is_in(from, loop) ||
               (counted_.contains(loop) && flow_.header_of(loop) == from)) {
          loop = flow_.nodes[loop].loop;
        }
      }
      node.loop = loop;
    }
  }

  void place_nodes() {
    std::size_t rank = 0;
    for (const NodeId id : dominators_.order()) {
      placed_[id].rank = rank++;
      const NodeId dominator = dominators_.parent(id);
      if (dominator == no_node) continue;
      NodeId owner = dominator;
      while (!flow_.is_in(id, flow_.nodes[owner].loop)) owner = flow_.nodes[owner].loop;
      const Node& node = flow_.nodes[id];
      std::ranges::copy(node.slots, std::back_inserter(flow_.nodes[owner].declarations));
      if (is_header(id)) continue;
      const bool is_inlined = owner == dominator && node.predecessors.size() == 1;
      (is_inlined ? placed_[owner].inlined : placed_[owner].followers).push_back(id);
    }
  }

  [[nodiscard]] bool is_header(NodeId id) const {
    const NodeId loop = flow_.nodes[id].loop;
    return loop != no_node && flow_.header_of(loop) == id;
  }

  Builder builder(NodeId id, Region& region) { return {fn_, region.ops, flow_.nodes[id].location}; }

  Op* make_block(NodeId id, Region& region) {
    Op* block = builder(id, region).op(Opcode::block, {});
    block->regions.emplace_back();
    return block;
  }

  // An exit to the end of the region that it is in says nothing.
  static void drop_last_exit(Op& op) {
    std::vector<Op*>& ops = op.body().ops;
    if (!ops.empty() && ops.back()->target == &op) ops.pop_back();
  }

  void declare(NodeId id, Region& region) {
    for (const Value* variable : flow_.nodes[id].declarations) region.ops.push_back(variable->op);
  }

  // Writes a node, and all that is inlined in it or follows it.
  void write_tree(NodeId id, Region& region, Depth depth) {
    while (id != no_node) {
      const NodeIds& followers = placed_[id].followers;
      if (depth.now + std::ssize(followers) > depth.limit) return write_file(id, region, depth);
      declare(id, region);
      if (followers.empty()) {
        id = write_node(id, region, depth);
      } else {
        write_before(id, followers.size() - 1, region, depth);
        id = followers.back();
      }
    }
  }

  // Writes the block that ends where follower `k` of a node starts.
  void write_before(NodeId id, std::size_t k, Region& region, Depth depth) {
    const NodeIds& followers = placed_[id].followers;
    Op* block = placed_[followers[k]].target = make_block(id, region);
    if (k > 0) write_before(id, k - 1, block->body(), depth.plus(1));
    const NodeId last = k > 0 ? followers[k - 1] : write_node(id, block->body(), depth.plus(1));
    write_tree(last, block->body(), depth.plus(1));
    drop_last_exit(*block);
  }

  void write_file(NodeId first, Region& region, Depth depth) {
    NodeIds all{first};
    for (std::size_t k = 0; k < all.size(); ++k) {
      const Placement& placement = placed_[all[k]];
      all.insert(all.end(), placement.inlined.begin(), placement.inlined.end());
      all.insert(all.end(), placement.followers.begin(), placement.followers.end());
    }
    std::ranges::sort(all, {}, [&](NodeId id) { return placed_[id].rank; });
    File file{.next = builder(first, region).var(number_of(first))};
    file.next->name = "next";
    for (const NodeId id : std::span(all).subspan(1)) placed_[id].file = &file;
    for (const NodeId id : all) {
      declare(id, region);
      Builder b = builder(id, region);
      Op* guard = b.make_if(b.binary(Opcode::eq, b.read(file.next), number_of(id)));
      file.current = make_block(id, guard->body());
      write_node(id, file.current->body(), depth.plus(2));
      drop_last_exit(*file.current);
    }
  }

  Value* number_of(NodeId id) { return fn_.integer(static_cast<std::int64_t>(placed_[id].rank)); }

  [[nodiscard]] bool is_inlined(NodeId id) const {
    return placed_[id].target == nullptr && placed_[id].file == nullptr;
  }

  // Writes an edge as an exit; or, if its target is inlined, gives that for the caller to write.
  NodeId write_edge(NodeId from, NodeId to, Region& region) {
    if (is_inlined(to)) return to;
    Builder b = builder(from, region);
    const File* file = placed_[to].file;
    if (file != nullptr) b.write(file->next, number_of(to));
    b.op(is_header(to) ? Opcode::continue_ : Opcode::break_, {})->target =
        file != nullptr ? file->current : placed_[to].target;
    return no_node;
  }

  // Writes one node, and gives the inlined node that comes after it in the same region, if any.
  NodeId write_node(NodeId id, Region& region, Depth depth) {
    const Node& node = flow_.nodes[id];
    if (node.way == Way::attempt) return write_attempt(id, region, depth);
    region.ops.insert(region.ops.end(), node.ops.begin(), node.ops.end());
    if (node.way == Way::loop) return write_loop(id, region, depth);
    if (node.way == Way::exit) return no_node;
    if (node.way == Way::jump) return write_edge(id, node.successors[0], region);
    if (is_header(id) && counted_.contains(node.loop)) {
      return write_edge(id, counted_.at(node.loop).body, region);
    }
    const auto size = [&](std::size_t side) {
      const NodeId next = node.successors[side];
      return is_inlined(next) ? dominators_.subtree_size(next) : is_header(next) ? 1 : 0;
    };
    const std::size_t nested = size(0) <= size(1) ? 0 : 1;
    Region& arm = builder(id, region).make_if(node.condition)->regions[nested];
    write_tree(write_edge(id, node.successors[nested], arm), arm, depth.plus(1));
    return write_edge(id, node.successors[1 - nested], region);
  }

  NodeId write_attempt(NodeId id, Region& region, Depth depth) {
    const Node& node = flow_.nodes[id];
    Op* attempt = builder(id, region).op(Opcode::try_catch, {});
    attempt->regions.resize(2);
    attempt->body().ops = node.ops;
    Region& handler = attempt->regions[1];
    for (std::size_t k = 0; k < std::max<std::size_t>(2, node.error_slots.size()); ++k) {
      Value* part = fn_.make_argument(attempt, handler, k == 1 ? TypeKind::any : TypeKind::i64);
      if (k < node.error_slots.size()) builder(id, handler).write(node.error_slots[k], part);
    }
    write_tree(write_edge(id, node.successors[0], handler), handler, depth.plus(1));
    return node.successors.size() > 1 ? write_edge(id, node.successors[1], region) : no_node;
  }

  NodeId write_loop(NodeId id, Region& region, Depth depth) {
    const auto counting = counted_.find(id);
    Builder b = builder(id, region);
    Op* loop = counting != counted_.end() ? start_for(counting->second, b) : b.make_while();
    if (loop->is(Opcode::while_)) loop->body().yields = {fn_.boolean(true)};
    const NodeId header = flow_.header_of(id);
    placed_[header].target = loop;
    const int inside = depth.now + 1;
    write_tree(header, loop->body(), {inside, std::min(inside + depth_per_loop, depth_in_all)});
    drop_last_exit(*loop);
    if (loop->is(Opcode::while_)) {
      if (loop->body().ends_in_exit()) loop->body().yields = {fn_.boolean(false)};
      return no_node;
    }
    leave_for(counting->second, flow_.nodes[header], b);
    return write_edge(id, counting->second.exit, region);
  }

  Value* last_integer(const Counting& counting) {
    using Limits = std::numeric_limits<std::int64_t>;
    return fn_.integer(counting.is_down ? Limits::min() : Limits::max());
  }

  Op* start_for(const Counting& counting, Builder& b) {
    Cloner early(fn_);
    for (const Op* op : counting.invariants) b.append(early.clone(*op));
    Value* start = b.read(counting.counter);
    Value* stop = early(counting.bound);
    if (counting.is_inclusive) {
      Value* past = b.add(stop, b.integer(counting.is_down ? -1 : 1));
      stop = b.select(b.binary(Opcode::eq, stop, last_integer(counting)), stop, past);
    }
    Op* loop = counting.is_down ? b.make_for(stop, start) : b.make_for(start, stop);
    if (counting.is_down) loop->flags.add(Flag::down);
    Builder inside = b.in(loop->body());
    inside.write(counting.counter,
                 counting.is_down ? inside.add(loop->index(), b.integer(1)) : loop->index());
    return loop;
  }

  // Runs the header for the last time, when its test sends it out.
  void leave_for(const Counting& counting, const Node& header, Builder& b) {
    Cloner late(fn_);
    for (const Op* op : header.ops) b.append(late.clone(*op));
    if (!counting.is_inclusive) return;
    Value* never_ends = b.binary(Opcode::eq, late(counting.bound), last_integer(counting));
    b.when(never_ends, [](Builder& stuck) {
      stuck.op(Opcode::unsupported, {})->symbol =
          "this loop's test holds of every i64, so its counter would wrap; compare strictly";
    });
  }

  Flow& flow_;
  Function& fn_;
  Dominators dominators_;
  std::vector<Placement> placed_;
  std::map<NodeId, Counting> counted_;
};

}  // namespace

void restructure(Function& fn, std::vector<Block> blocks) {
  Flow flow(fn, std::move(blocks));
  find_loops(flow);
  Restructuring(flow).run();
}

}  // namespace adjoin::ir::cfg
