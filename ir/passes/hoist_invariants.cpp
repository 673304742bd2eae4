#include <algorithm>

#include "ir/passes/optimise.h"
#include "ir/rewrite.h"

namespace adjoin::ir {
namespace {

class Hoisting {
 public:
  Hoisting(Function& fn, const FunctionEffects* effects) : fn_(fn), effects_(effects) {}

  // An operation's operands have moved before it is asked.
  void visit(Region& region) {
    rebuild(fn_, region, [&](Op& op, Builder& b) {
      if (is_loop(op.code)) {
        loops_.push_back({&op, b});
        for (const Value* argument : op.body().arguments) depth_[argument] = loops_.size();
      }
      for (Region& inner : op.regions) {
        if (!inner.ends_in_exit()) visit(inner);
      }
      if (is_loop(op.code)) loops_.pop_back();

      const std::size_t depth = least_depth(op);
      for (const Value* result : op.results) depth_[result] = depth;
      if (depth == loops_.size()) {
        b.append(&op);
      } else if (op.effect() == Effect::none) {
        loops_[depth].before.append(&op);
      } else {
        append_guarded(op, loops_[depth].before);
      }
    });
  }

 private:
  struct Loop {
    const Op* op;
    Builder before;
  };

  // How many of the loops around it an operation has to stay in.
  std::size_t least_depth(const Op& op) {
    const bool is_load = op.effect() == Effect::reads;
    const bool needs_guard = is_load || op.is(Opcode::elements) || op.is(Opcode::cast);
    if (op.effect() != Effect::none && (!needs_guard || effects_ == nullptr)) return loops_.size();
    std::size_t depth = 0;
    for (const Value* operand : op.operands) depth = std::max(depth, depth_[operand]);
    while (is_load && depth < loops_.size() &&
           effects_->is_written(op, effects_->nesting.span(*loops_[depth].op))) {
      ++depth;
    }
    if (!is_load || !op.result()->type.is_float()) return depth;
    // A moved float takes a tape slot. That pays where it saves tasks from sharing its adjoint.
    const auto is_parallel = [](const Loop& loop) { return loop.op->has(Flag::parallel); };
    return std::ranges::any_of(std::span(loops_).subspan(depth), is_parallel) ? depth
                                                                              : loops_.size();
  }

  static Value* is_safe(const Op& op, Builder& b) {
    Value* reference = op.operands.front();
    if (op.is(Opcode::cast)) {
      const Type& to = op.result()->type;
      if (!to.is(TypeKind::object)) return b.function().boolean(true);
      Op* matches = b.op(Opcode::isa, {reference}, {TypeKind::boolean});
      matches->symbol = to.layout();
      return matches->result();
    }
    if (op.indices().empty()) return b.unary(Opcode::not_, b.unary(Opcode::is_null, reference));
    Value* safe = b.function().boolean(true);
    for (int axis = 0; axis < reference->type.rank(); ++axis) {
      Value* size = b.dim(reference, axis);
      safe = b.binary(Opcode::and_, safe,
                      b.binary(Opcode::lt, op.indices()[axis], size, Flag::unsigned_));
    }
    return safe;
  }

  void append_guarded(Op& op, Builder b) {
    b.location = op.location;
    Op* guard = b.make_if(is_safe(op, b));
    hand_over_results(fn_, op, *guard);
    guard->regions[0] = {.ops = {&op}, .yields = op.results};
    guard->regions[1].yields = {fn_.zero(guard->result()->type)};
  }

  Function& fn_;
  const FunctionEffects* effects_;
  std::vector<Loop> loops_;
  ValueMap<std::size_t> depth_;
};

}  // namespace

void hoist_invariants(Function& fn) { Hoisting(fn, nullptr).visit(fn.body); }

void hoist_loads(Function& fn, const Effects& effects) {
  Hoisting(fn, &effects.in(fn)).visit(fn.body);
}

}  // namespace adjoin::ir
