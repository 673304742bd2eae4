// Builds the graph that restructuring works on, and keeps its values in reach of their uses.
#include "ir/cfg/flow.h"

#include <algorithm>
#include <map>
#include <utility>

namespace adjoin::ir::cfg {
namespace {

bool may_fail(const Op* op) {
  if (op->is(Opcode::var) || op->is(Opcode::read) || op->is(Opcode::write)) return false;
  return op->has(Flag::checked) || (op->effect() != Effect::none && !op->is(Opcode::return_));
}

template <class Visit>
void for_each_use(Op& op, const Visit& visit) {
  walk(op, [&](Op& user) {
    for (Value*& operand : user.operands) visit(operand);
    for (Region& region : user.regions) {
      for (Value*& yielded : region.yields) visit(yielded);
    }
  });
}

class Demotion {
 public:
  Demotion(Flow& flow, const Dominators& dominators)
      : flow_(flow), dominators_(dominators), homes_(find_homes(flow)) {}

  void run() {
    for (const NodeId user : dominators_.order()) {
      Node& node = flow_.nodes[user];
      std::vector<Op*> reads;
      const auto visit = [&](Value*& value) { repair(value, user, reads); };
      for (Op* op : node.ops) for_each_use(*op, visit);
      if (node.condition != nullptr) visit(node.condition);
      node.ops.insert(node.ops.begin(), reads.begin(), reads.end());
    }
    for (Value* variable : stranded_) hoist(variable);
  }

 private:
  void repair(Value*& value, NodeId user, std::vector<Op*>& reads) {
    if (!homes_[value]) return;
    const NodeId home = *homes_[value];
    const NodeId loop = flow_.nodes[home].loop;
    const bool is_cut_off = !dominators_.dominates(home, user);
    if (value->type.is(TypeKind::variable)) {
      if (!is_cut_off) return;
      stranded_.push_back(value);
      homes_[value].reset();
      return;
    }
    const bool outlives_header =
        loop != no_node && flow_.header_of(loop) == home && !flow_.is_in(user, loop);
    if (!is_cut_off && !outlives_header) return;
    const NodeId declarer = is_cut_off ? 0 : loop;
    Value*& variable = variables_[{value->id, declarer}];
    if (variable == nullptr) {
      variable = flow_.make_variable(value->type);
      flow_.nodes[declarer].declarations.push_back(variable);
      flow_.nodes[home].ops.push_back(flow_.make_write(variable, value, value->op->location));
    }
    value = reads.emplace_back(flow_.make_read(variable, flow_.nodes[user].location))->result();
  }

  // Declares a variable at the entry, and makes its old declaration a write.
  void hoist(Value* variable) {
    Op& old = *variable->op;
    variable->op = flow_.fn.make_op(Opcode::var, old.location);
    variable->op->operands = {flow_.fn.zero(variable->type.element())};
    variable->op->results = std::exchange(old.results, {});
    old.code = Opcode::write;
    old.operands.insert(old.operands.begin(), variable);
    flow_.nodes[0].declarations.push_back(variable);
  }

  Flow& flow_;
  const Dominators& dominators_;
  Homes homes_;
  std::map<std::pair<std::uint32_t, NodeId>, Value*> variables_;
  Values stranded_;
};

}  // namespace

// Block k starts at node k + 1.
Flow::Flow(Function& function, std::vector<Block> blocks) : fn(function), nodes(blocks.size() + 1) {
  nodes[0] = {.successors = {1}, .location = fn.location};
  for (std::size_t k = 0; k < blocks.size(); ++k) read_parameters(blocks[k], nodes[k + 1]);
  for (std::size_t k = 0; k < blocks.size(); ++k) link(blocks[k], k + 1);

  const Dominators reached = dominators();
  for (Node& node : nodes) node.predecessors.clear();
  for (const NodeId node : reached.order()) {
    for (const NodeId next : nodes[node].successors) nodes[next].predecessors.push_back(node);
  }
}

void Flow::read_parameters(const Block& block, Node& head) {
  head.location = block.location;
  for (Value* parameter : block.code.arguments) {
    head.slots.push_back(make_variable(parameter->type));
    head.slots.back()->name = parameter->name;
    Op* read = head.ops.emplace_back(fn.make_op(Opcode::read, block.location));
    read->operands = {head.slots.back()};
    read->results = {parameter};
    parameter->kind = ValueKind::result;
    parameter->op = read;
  }
}

void Flow::link(Block& block, NodeId head) {
  NodeIds targets;
  for (const Edge& edge : block.edges) {
    Node passing{.successors = {edge.target + 1}, .location = block.location};
    for (std::size_t k = 0; k < edge.arguments.size(); ++k) {
      Value* slot = nodes[edge.target + 1].slots[k];
      passing.ops.push_back(make_write(slot, edge.arguments[k], block.location));
    }
    targets.push_back(passing.ops.empty() ? edge.target + 1 : add(std::move(passing)));
  }

  NodeId last = head;
  if (block.handler && std::ranges::any_of(block.code.ops, may_fail)) {
    Node attempt{.way = Way::attempt,
                 .ops = std::exchange(block.code.ops, {}),
                 .successors = {*block.handler + 1},
                 .location = block.location,
                 .error_slots = nodes[*block.handler + 1].slots};
    if (!targets.empty()) {
      last = add({.location = block.location});
      attempt.successors.push_back(last);
    }
    nodes[head].successors = {add(std::move(attempt))};
    if (targets.empty()) return;
  }
  Node& node = nodes[last];
  node.ops.insert(node.ops.end(), block.code.ops.begin(), block.code.ops.end());
  node.way = targets.empty() ? Way::exit : targets.size() == 1 ? Way::jump : Way::branch;
  node.successors = std::move(targets);
  node.condition = block.condition;
}

NodeId Flow::add(Node node) {
  const NodeId id = nodes.size();
  for (const NodeId next : node.successors) nodes[next].predecessors.push_back(id);
  nodes.push_back(std::move(node));
  return id;
}

Value* Flow::make_variable(const Type& type) {
  Op* declaration = fn.make_op(Opcode::var, fn.location);
  declaration->operands = {fn.zero(type)};
  return fn.make_result(declaration, Type::variable(type));
}

Op* Flow::make_read(Value* variable, LocationId at) {
  Op* read = fn.make_op(Opcode::read, at);
  read->operands = {variable};
  fn.make_result(read, variable->type.element());
  return read;
}

Op* Flow::make_write(Value* variable, Value* value, LocationId at) {
  Op* write = fn.make_op(Opcode::write, at);
  write->operands = {variable, value};
  return write;
}

Dominators Flow::dominators() const {
  std::vector<NodeIds> successors;
  successors.reserve(nodes.size());
  for (const Node& node : nodes) successors.push_back(node.successors);
  return Dominators(successors);
}

bool Flow::is_in(NodeId node, NodeId loop) const {
  NodeId around = nodes[node].loop;
  while (around != loop && around != no_node) around = nodes[around].loop;
  return around == loop;
}

Homes find_homes(const Flow& flow) {
  Homes homes;
  for (NodeId node = 0; node < flow.nodes.size(); ++node) {
    for (const Op* op : flow.nodes[node].ops) {
      for (const Value* result : op->results) homes[result] = node;
    }
  }
  return homes;
}

void demote_values(Flow& flow, const Dominators& dominators) { Demotion(flow, dominators).run(); }

}  // namespace adjoin::ir::cfg
