// Recognises the loops of a graph that count.
#include "ir/cfg/counted.h"

#include <algorithm>
#include <optional>
#include <set>

namespace adjoin::ir::cfg {
namespace {

// How often a loop writes each variable.
using Writes = std::map<const Value*, std::size_t>;

class Recogniser {
 public:
  Recogniser(const Flow& flow, const Homes& homes, NodeId loop, const Writes& writes)
      : flow_(flow),
        homes_(homes),
        loop_(loop),
        header_(flow.nodes[flow.header_of(loop)]),
        writes_(writes) {}

  std::optional<Counting> run() {
    // The header runs once more than the body, so it is copied, and must be plain.
    const auto is_plain = [](const Op* op) { return op->regions.empty() && !op->is(Opcode::var); };
    if (header_.way != Way::branch || !std::ranges::all_of(header_.ops, is_plain)) return {};
    const bool stays_if_true = flow_.is_in(header_.successors[0], loop_);
    if (stays_if_true == flow_.is_in(header_.successors[1], loop_)) return {};
    found_.body = header_.successors[stays_if_true ? 0 : 1];
    found_.exit = header_.successors[stays_if_true ? 1 : 0];
    find_invariants();
    if (!read_test(header_.condition, stays_if_true) || !always_steps()) return {};
    return found_;
  }

 private:
  [[nodiscard]] bool is_in_loop(const Value* value) const {
    return homes_[value] && flow_.is_in(*homes_[value], loop_);
  }

  [[nodiscard]] bool is_invariant(const Value* value) const {
    return !is_in_loop(value) || invariant_.contains(value);
  }

  void find_invariants() {
    for (Op* op : header_.ops) {
      const bool is_pure = op->effect() == Effect::none && !op->has(Flag::checked);
      const bool is_steady = op->is(Opcode::read) && !writes_.contains(op->operands[0]);
      const auto is_fixed = [&](const Value* operand) { return is_invariant(operand); };
      if (!(is_pure || is_steady) || !std::ranges::all_of(op->operands, is_fixed)) continue;
      invariant_.insert(op->result());
      found_.invariants.push_back(op);
    }
  }

  // The variable that `value` was read from in this iteration, or null.
  [[nodiscard]] Value* variable_behind(const Value* value) const {
    const Op* read = value->defined_by(Opcode::read);
    return read != nullptr && is_in_loop(value) ? read->operands[0] : nullptr;
  }

  bool read_test(const Value* condition, bool stays_if_true) {
    if (const Op* negation = condition->defined_by(Opcode::not_)) {
      condition = negation->operands[0];
      stays_if_true = !stays_if_true;
    }
    if (homes_[condition] != flow_.header_of(loop_)) return false;
    const Op& test = *condition->op;
    if (test.code < Opcode::lt || test.code > Opcode::ge || test.has(Flag::unsigned_)) return false;
    const bool bound_is_first = is_invariant(test.operands[0]);
    found_.bound = test.operands[bound_is_first ? 0 : 1];
    found_.counter = variable_behind(test.operands[bound_is_first ? 1 : 0]);
    const bool says_greater = test.is(Opcode::gt) || test.is(Opcode::ge);
    found_.is_down = (says_greater != bound_is_first) == stays_if_true;
    found_.is_inclusive = (test.is(Opcode::le) || test.is(Opcode::ge)) == stays_if_true;
    return found_.counter != nullptr && found_.bound->type.is(TypeKind::i64) &&
           is_invariant(found_.bound);
  }

  [[nodiscard]] bool is_step(const Op* write) const {
    if (!write->is(Opcode::write) || write->operands[0] != found_.counter) return false;
    const std::int64_t step = found_.is_down ? -1 : 1;
    const auto moves = [&](const Value* from, const Value* by, std::int64_t amount) {
      return variable_behind(from) == found_.counter && by->is_constant(amount);
    };
    if (const Op* sum = write->operands[1]->defined_by(Opcode::add)) {
      return moves(sum->operands[0], sum->operands[1], step) ||
             moves(sum->operands[1], sum->operands[0], step);
    }
    const Op* difference = write->operands[1]->defined_by(Opcode::sub);
    return difference != nullptr && moves(difference->operands[0], difference->operands[1], -step);
  }

  // Whether the only writes of the counter are steps, one in each node that jumps back.
  [[nodiscard]] bool always_steps() const {
    const auto steps = [&](NodeId from) {
      const Node& latch = flow_.nodes[from];
      return from == loop_ ||
             (latch.way == Way::jump &&
              std::ranges::any_of(latch.ops, [&](const Op* op) { return is_step(op); }));
    };
    return std::ranges::all_of(header_.predecessors, steps) &&
           writes_.at(found_.counter) == header_.predecessors.size() - 1;
  }

  const Flow& flow_;
  const Homes& homes_;
  NodeId loop_;
  const Node& header_;
  const Writes& writes_;
  std::set<const Value*> invariant_;
  Counting found_;
};

}  // namespace

std::map<NodeId, Counting> find_counted_loops(const Flow& flow, const Dominators& dominators) {
  std::map<NodeId, Writes> writes;
  for (const NodeId id : dominators.order()) {
    const Node& node = flow.nodes[id];
    const auto note = [&](const Value* variable) {
      for (NodeId loop = node.loop; loop != no_node; loop = flow.nodes[loop].loop) {
        ++writes[loop][variable];
      }
    };
    std::ranges::for_each(node.error_slots, note);
    for (Op* top : node.ops) {
      walk(*top, [&](const Op& op) {
        if (op.is(Opcode::write)) note(op.operands[0]);
      });
    }
  }
  const Homes homes = find_homes(flow);
  std::map<NodeId, Counting> counted;
  for (const auto& [loop, written] : writes) {
    if (auto found = Recogniser(flow, homes, loop, written).run()) counted[loop] = *found;
  }
  return counted;
}

}  // namespace adjoin::ir::cfg
