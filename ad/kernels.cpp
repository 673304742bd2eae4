#include "ad/kernels.h"

#include <algorithm>
#include <map>

#include "ad/reload.h"
#include "ir/kernel/kernel.h"
#include "ir/rewrite.h"
#include "rules/kernels.h"

namespace adjoin::ad {

using namespace ir;

namespace {

std::vector<bool> find_shadowed(const Op& op, const ActivityAnalysis& activity) {
  const Kernel kernel = Kernel::of(op.symbol);
  std::vector<bool> shadowed;
  shadowed.reserve(kernel.arity());
  for (std::size_t k = 0; k < kernel.arity(); ++k) {
    shadowed.push_back(is_differentiated(kernel.role(k)) && activity.holds_active(op.operands[k]));
  }
  return shadowed;
}

// `bring` takes a value of the forward sweep to where the rule runs.
rules::KernelArguments arguments_of(const Op& op, const ActivityAnalysis& activity,
                                    const Values& primals, const Derivatives& shadows,
                                    const std::function<Value*(Value*)>& bring) {
  const std::vector<bool> shadowed = find_shadowed(op, activity);
  rules::KernelArguments arguments{.is_shared = std::vector<bool>(shadowed.size()),
                                   .info = op.results.empty() ? nullptr : bring(op.result())};
  for (std::size_t k = 0; k < shadowed.size(); ++k) {
    arguments.primals.push_back(primals[k] != nullptr ? bring(primals[k]) : nullptr);
    arguments.shadows.push_back(shadowed[k] ? bring(shadows(op.operands[k])) : nullptr);
    arguments.may_be_null.push_back(activity.shadow_may_be_null(op.operands[k]));
  }
  return arguments;
}

// The outermost loop around `op` during which the array stays the same, or else `op` itself.
const Op* widest_scope(const Primal& primal, const FusionPlan& fusion, const Op& op,
                       const Value* array) {
  const Op* scope = &op;
  for (const Op* outer = primal.nesting.parent(op); outer != nullptr;
       outer = primal.nesting.parent(*outer)) {
    const auto is_written = [&](PlaceId place) {
      // The loop may not read the array after all, and another task may then be writing it.
      return primal.effects.is_written(place, primal.nesting.span(*outer)) ||
             (primal.shares(array) && primal.module_effects.is_ever_written(place));
    };
    if (fusion.is_fused(*outer) || primal.nesting.defines(*outer, *array) ||
        std::ranges::any_of(primal.origins.numbers(array), is_written)) {
      break;
    }
    if (is_loop(outer->code)) scope = outer;
  }
  return scope;
}

Value* emit_copy(Value* array, Builder& b) {
  const Type& type = array->type;
  const Type dense =
      Type::array(type.element(), type.rank(), type.unit_axis() == 0 ? 0 : type.rank() - 1);
  Value* copy = b.op(Opcode::alloc, b.shape(array), {dense})->result();
  rules::for_each_element(b, array, [&](Builder& inside, const Values& indices) {
    inside.store(copy, indices, inside.load(array, indices));
  });
  return copy;
}

}  // namespace

bool is_active_kernel(const Op& op, const ActivityAnalysis& activity) {
  const Kernel kernel = Kernel::of(op.symbol);
  for (std::size_t k = 0; k < kernel.arity(); ++k) {
    if (kernel.role(k) == Role::updated && activity.holds_active(op.operands[k])) return true;
  }
  return false;
}

void forward_kernel(const Op& op, const ActivityAnalysis& activity, const Derivatives& shadows,
                    Builder& b) {
  if (!is_active_kernel(op, activity)) return;
  rules::emit_kernel_rule(b, op, arguments_of(op, activity, op.operands, shadows, std::identity()),
                          rules::Direction::forward);
}

ReverseKernels::ReverseKernels(const Primal& primal, const FusionPlan& fusion) : primal_(primal) {
  std::map<const Op*, std::vector<Value**>> to_copy;
  walk(primal.fn.body, [&](const Op& op) {
    if (!op.is(Opcode::kernel) || primal.nesting.is_doomed(op)) return;
    if (!is_active_kernel(op, primal.activity)) return;
    Values& primals = primals_[&op] = Values(op.operands.size());
    for (const std::size_t k : rules::primals_needed(op, find_shadowed(op, primal.activity))) {
      const Value* array = primals[k] = op.operands[k];
      if (stays_the_same(primal, fusion, op, primal.origins.numbers(array))) continue;
      to_copy[widest_scope(primal, fusion, op, array)].push_back(&primals[k]);
    }
  });
  if (to_copy.empty()) return;
  rebuild_all(primal.fn, primal.fn.body, [&](Op& op, Builder& b) {
    if (op.is(Opcode::kernel)) b.append(&op);
    if (const auto found = to_copy.find(&op); found != to_copy.end()) {
      std::map<const Value*, Value*> copies;
      for (Value** array : found->second) {
        Value*& copy = copies[*array];
        if (copy == nullptr) copy = emit_copy(*array, b);
        *array = copy;
      }
    }
    if (!op.is(Opcode::kernel)) b.append(&op);
  });
}

void ReverseKernels::reverse(const Op& op, const Derivatives& shadows, Twins& twins,
                             Builder& b) const {
  rules::KernelArguments arguments =
      arguments_of(op, primal_.activity, primals_[&op], shadows,
                   [&](Value* value) { return twins.recall(value); });
  // What a task writes is its own for the time, and so is the shadow of that.
  const Kernel kernel = Kernel::of(op.symbol);
  for (std::size_t k = 0; k < kernel.arity(); ++k) {
    arguments.is_shared[k] = kernel.role(k) == Role::read && primal_.shares(op.operands[k]);
  }
  rules::emit_kernel_rule(b, op, arguments, rules::Direction::reverse);
}

}  // namespace adjoin::ad
