// Lowers all that leaves a function: calls of each kind, safepoints and failures.
#include <algorithm>

#include "jit/lower/operations.h"

namespace adjoin::jit {
namespace {

using enum ir::Opcode;
using llvm::Value;

constexpr std::size_t caught_count = sizeof(Caught) / word;

std::int64_t results_size(const ir::Op& op) {
  std::int64_t words = 0;
  for (const ir::Value* result : op.results) words += size_in_words(result->type);
  return words * word;
}

void define_from(Emitter& emitter, std::span<ir::Value* const> values,
                 const std::vector<ir::Leaf>& layout, Value* memory) {
  for (std::size_t k = 0; k < values.size(); ++k) {
    Value* address = emitter.unit.at(memory, layout[k].offset);
    emitter.define(values[k], emitter.unit.load_leaf(layout[k].type, address));
  }
}

// Calls a generated function, and defines the operation's results.
void call_function(Emitter& emitter, const ir::Op& op, Value* callee) {
  llvm::IRBuilder<>& builder = emitter.builder;
  Value* results = emitter.scratch(results_size(op));
  Parts arguments{emitter.context(), results};
  arguments.append(emitter.use(op.operands));
  std::vector<llvm::Type*> types;
  for (const Value* argument : arguments) types.push_back(argument->getType());
  llvm::CallInst* status = builder.CreateCall(
      llvm::FunctionType::get(builder.getInt32Ty(), types, false), callee, arguments);
  status->setDoesNotThrow();
  emitter.rarely(builder.CreateIsNotNull(status), [&] {
    SiteInfo site = site_of(op);
    site.opcode = call;
    emitter.unit
        .routine("unwind", builder.getVoidTy(), {emitter.context(), emitter.unit.site(site)})
        ->addFnAttr(llvm::Attribute::Cold);
    emitter.leave_failed();
  });
  define_from(emitter, op.results, result_layout(ir::types_of(op.results)), results);
}

Value* find_target(Emitter& emitter, const ir::Op& op) {
  Unit& unit = emitter.unit;
  const bool has_shadows = op.has(ir::Flag::forward) || op.has(ir::Flag::augmented);
  const auto operands = std::span(op.operands).subspan(op.has(ir::Flag::augmented) ? 1 : 0);
  SiteInfo site = site_of(op);
  site.arity = operands.size() / (has_shadows ? 2 : 1);
  unit.object.makes_private_shadows |= has_shadows;

  Value* results =
      emitter.scratch(results_size(op) + (static_cast<std::int64_t>(site.arity) * word));
  Value* selectors = unit.at(results, results_size(op));
  unit.store_leaf(emitter.use(operands.first(site.arity)), selectors);
  Value* target = unit.routine("dispatch", unit.builder.getPtrTy(),
                               {emitter.context(), unit.site(site), selectors, results});
  emitter.leave_if(unit.builder.CreateIsNull(target));
  return target;
}

void fail_as_written(Emitter& emitter, const ir::Op& op, std::span<ir::Value* const> operands) {
  Unit& unit = emitter.unit;
  Value* value = unit.null();
  Parts quoted;
  for (const ir::Value* operand : operands) {
    if (operand->type.is_pointer()) {
      value = emitter.scalar(operand);
    } else {
      quoted.push_back(
          unit.builder.CreateBitCast(emitter.scalar(operand), unit.builder.getInt64Ty()));
    }
  }
  emitter.fail(unit.site(site_of(op)), value, unit.integer(op.number), quoted);
}

}  // namespace

void check_stack_depth(Emitter& emitter, const ir::Function& fn) {
  bool makes_calls = false;
  ir::walk(fn.body, [&](const ir::Op& op) {
    makes_calls |= ir::has_callee(op.code) || op.is(wait) || op.is(dynamic) || op.is(host);
  });
  if (!makes_calls) return;
  llvm::IRBuilder<>& builder = emitter.builder;
  Value* limit =
      emitter.unit.load(builder.getPtrTy(), emitter.context_field(offsetof(Context, stack_limit)),
                        emitter.unit.runtime_memory);
  emitter.rarely(builder.CreateICmpULT(builder.CreateStackSave(), limit), [&] {
    emitter.fail({.location = fn.location,
                  .status = ADJOIN_STACK_OVERFLOW,
                  .text = "the recursion is too deep for this thread's stack: check that it ends, "
                          "write it as a loop, or give the thread a larger stack"});
  });
}

void lower_call(Emitter& emitter, const ir::Op& op) {
  if (op.has(ir::Flag::checkpointed)) return lower_launch(emitter, op);
  call_function(emitter, op, emitter.unit.function(op.symbol));
}

void lower_dynamic(Emitter& emitter, const ir::Op& op) {
  if (op.has(ir::Flag::reverse)) {
    call_function(emitter, op, pop_pointer(emitter, op, emitter.scalar(op.operands.front())));
    return;
  }
  Unit& unit = emitter.unit;
  Value* target = find_target(emitter, op);
  const auto member = [&](std::int64_t offset) {
    return unit.load(unit.builder.getPtrTy(), unit.at(target, offset), unit.header_memory);
  };
  call_function(emitter, op, member(offsetof(Target, entry)));
  if (op.has(ir::Flag::augmented)) {
    push_word(emitter, op, emitter.scalar(op.operands.front()), member(offsetof(Target, pullback)));
  }
}

void lower_host(Emitter& emitter, const ir::Op& op) {
  Unit& unit = emitter.unit;
  const std::size_t own = op.results.size() - (op.has(ir::Flag::caught) ? caught_count : 0);
  const auto results = std::span(op.results).first(own);
  const auto failure = std::span(op.results).subspan(own);
  std::vector<ir::Type> members = ir::types_of(op.operands);
  members.push_back(ir::Type::tuple(ir::types_of(results)));
  SiteInfo site = site_of(op);
  site.frame = ir::Type::tuple(members);

  const std::int64_t frame_size = size_in_words(site.frame) * word;
  Value* frame = emitter.scratch(frame_size + static_cast<std::int64_t>(sizeof(Caught)));
  Value* caught = unit.at(frame, frame_size);
  for (std::size_t k = 0; k < op.operands.size(); ++k) {
    unit.store_leaf(emitter.use(op.operands[k]), unit.at(frame, site.frame.member_offset(k)));
  }
  emitter.call_routine("host", site, {frame, caught});
  define_from(emitter, results, ir::leaves(members.back()),
              unit.at(frame, site.frame.member_offset(op.operands.size())));
  define_from(emitter, failure, result_layout(ir::types_of(failure)), caught);
}

void lower_on_shadows(Emitter& emitter, const ir::Op& op) {
  Unit& unit = emitter.unit;
  std::vector<ir::Type> members = ir::types_of(op.operands);
  if (op.is(survey)) members.push_back(ir::Type::tuple(ir::types_of(op.results)));
  SiteInfo site = site_of(op);
  site.frame = ir::Type::tuple(members);
  Value* frame = emitter.scratch(size_in_words(site.frame) * word);
  const std::vector<ir::Leaf> layout = ir::leaves(site.frame);
  for (std::size_t k = 0; k < op.operands.size(); ++k) {
    unit.store_leaf(emitter.use(op.operands[k]), unit.at(frame, layout[k].offset));
  }
  emitter.call_routine(op.is(survey) ? "survey" : "make_zero", site, {frame});
  define_from(emitter, op.results, {layout.end() - std::ssize(op.results), layout.end()}, frame);
}

void count_work(Emitter& emitter, const ir::Op& op, Value* work) {
  Unit& unit = emitter.unit;
  Value* address = emitter.context_field(offsetof(Context, fuel));
  Value* fuel = unit.load(unit.builder.getInt64Ty(), address, unit.runtime_memory);
  unit.store(unit.builder.CreateSub(fuel, work), address, unit.runtime_memory);
  // Unsigned, so that a count of work which has wrapped is a great deal of work.
  emitter.rarely(unit.builder.CreateICmpULE(fuel, work),
                 [&] { emitter.call_routine("safepoint", site_of(op)); });
}

void lower_failure(Emitter& emitter, const ir::Op& op) {
  llvm::IRBuilder<>& builder = emitter.builder;
  if (op.is(check)) {
    emitter.rarely(builder.CreateNot(emitter.scalar(op.operands.front())),
                   [&] { fail_as_written(emitter, op, std::span(op.operands).subspan(1)); });
    return;
  }
  if (op.is(fail)) {
    fail_as_written(emitter, op, op.operands);
  } else if (op.is(raise)) {
    const Parts parts = emitter.use(op.operands);
    emitter.fail(builder.CreateIntToPtr(parts[2], builder.getPtrTy()), parts[0], parts[1],
                 Parts(llvm::ArrayRef(parts).drop_front(3)));
  } else if (op.is(unsupported)) {
    emitter.fail(site_of(op, ADJOIN_UNSUPPORTED, op.symbol));
  } else {
    builder.CreateUnreachable();
  }
  // What follows an exit is lowered as usual, into a block that nothing reaches.
  builder.SetInsertPoint(emitter.add_block());
}

}  // namespace adjoin::jit
