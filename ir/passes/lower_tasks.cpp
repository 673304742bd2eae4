#include <map>
#include <string>

#include "ir/passes/lower.h"
#include "ir/rewrite.h"

namespace adjoin::ir {
namespace {

bool is_derived(const Op& op) {
  if (op.code >= Opcode::parallel && op.code <= Opcode::unhold) return true;
  const bool is_task = op.is(Opcode::spawn) || op.is(Opcode::wait);
  return op.has(Flag::shared) || op.has(Flag::ordered) ||
         (is_atomic(op.code) && op.has(Flag::cold)) || (is_task && op.flags != Flags());
}

class TaskLowering {
 public:
  explicit TaskLowering(Module& module) : module_(module) {}

  void run(Function& fn) {
    Substitution substitution;
    rebuild_all(fn, fn.body, [&](Op& op, Builder& b) {
      if (is_derived(op)) {
        throw Error(Fault::unsupported,
                    "the core form of tasks and of their derivatives cannot be compiled as a "
                    "method. Use the original method",
                    module_.position(op.location));
      }
      if (op.is(Opcode::spawn)) return substitution.replace(op.result(), lower_spawn(op, b));
      if (op.is(Opcode::wait) && !op.results.empty()) {
        return substitution.replace(op.result(), lower_wait(op, b));
      }
      if (op.is(Opcode::atomic_sub)) {
        op.code = Opcode::atomic_add;
        op.operands.back() = b.unary(Opcode::neg, op.operands.back());
      }
      b.append(&op);
      if (op.code < Opcode::atomic_add || op.code > Opcode::atomic_min) return;
      substitution.replace(op.results[1],
                           b.binary(combination_of(op.code), op.results[0], op.operands.back()));
    });
    substitution.apply(fn.body);
  }

 private:
  // It takes the callee's parameters, and then the array for its result, if it has one.
  const Function& wrapper_of(const Function& callee) {
    Function*& wrapper = wrappers_[&callee];
    if (wrapper != nullptr) return *wrapper;
    wrapper = &module_.add_function(callee.name + ".task");
    for (const Value* parameter : callee.body.arguments) wrapper->add_parameter(parameter->type);
    Builder b(*wrapper, wrapper->body.ops);
    Op* call = b.op(Opcode::call, wrapper->body.arguments, callee.result_types());
    call->symbol = callee.name;
    for (Value* result : call->results) {
      b.store(wrapper->add_parameter(dense_array(result->type, 0)), {}, result);
    }
    return *wrapper;
  }

  Value* lower_spawn(const Op& op, Builder& b) {
    const Type& type = op.result()->type;
    Values operands = op.operands;
    if (type.is(TypeKind::tuple)) {
      operands.push_back(b.op(Opcode::alloc, {}, {type.members()[1]}, Flag::zeroed)->result());
      operands.back()->op->flags.add(Flag::ordered);  // by `wait` alone
    }
    Op* start = b.op(Opcode::spawn, operands, {TypeKind::i64});
    start->symbol = wrapper_of(*module_.find(op.symbol)).name;
    if (!type.is(TypeKind::tuple)) return start->result();
    return b.op(Opcode::tuple, {start->result(), operands.back()}, {type})->result();
  }

  static Value* lower_wait(const Op& op, Builder& b) {
    const auto member = [&](std::size_t k) {
      Op* part = b.op(Opcode::extract, op.operands, {op.operands.front()->type.members()[k]});
      part->number = static_cast<std::int64_t>(k);
      return part->result();
    };
    b.op(Opcode::wait, {member(0)});
    return b.op(Opcode::load, {member(1)}, {op.result()->type})->result();
  }

  Module& module_;
  std::map<const Function*, Function*> wrappers_;
};

}  // namespace

void lower_tasks(Module& module) {
  TaskLowering lowering(module);
  const std::size_t count = module.functions.size();
  for (std::size_t k = 0; k < count; ++k) lowering.run(*module.functions[k]);
}

}  // namespace adjoin::ir
