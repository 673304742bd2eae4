#include "ad/wide.h"

#include <algorithm>
#include <string>

namespace adjoin::ad {

using namespace ir;

namespace {

bool is_marked_test(const Op& op) { return op.is(Opcode::ne) && op.has(Flag::derived); }

// Of an operation that does not say which.
bool may_write_operands(const Op& op) {
  const bool is_known = op.has(Flag::reads) || is_atomic(op.code) || op.is(Opcode::call) ||
                        op.is(Opcode::check_shadow) || op.is(Opcode::make_zero) ||
                        op.is(Opcode::survey) || op.is(Opcode::kernel) ||
                        (op.code >= Opcode::push && op.code <= Opcode::private_shadow);
  return op.effect() == Effect::opaque && !is_known;
}

}  // namespace

bool asks_of_structure(const Op& op) {
  return op.is(Opcode::dim) || op.is(Opcode::is_null) || op.is(Opcode::isa) ||
         (is_comparison(op.code) && op.operands.front()->type.is_pointer());
}

WideValues::WideValues(const Module& module, const Boundary& boundary, const Values& sources,
                       const Values& sinks)
    : module_(module) {
  const auto each_op = [&](const auto& visit) {
    for (const auto& fn : module.functions) walk(fn->body, visit);
  };
  each_op([&](const Op& op) { connect(op); });
  for (const Value* source : sources) mark(source);
  for (const Value* sink : sinks) {
    if (sink->type.is_reference() && module.is_differentiable(sink->type))
      widen_sources(sink, sink->op, true);
  }
  while (!pending_.empty()) {
    spread();
    each_op([&](const Op& op) { widen_targets(op); });
  }
  each_op([&](const Op& op) { check_control(op); });
  const Origins origins(module, boundary);
  for (const auto& [memory, write] : written_) {
    // A shadow that is always null is not wide, but then nothing reaches the write.
    if (wide_.contains(memory) || origins.of(memory).empty()) continue;
    refuse(write, "may keep a derivative in memory that is not a shadow");
  }
}

bool WideValues::in_slot(std::int64_t slot, std::size_t position) const {
  const auto found = slots_.find({slot, position});
  return found != slots_.end() && wide_.contains(&found->second);
}

bool WideValues::repeats(const Op& op) const {
  const auto is_wide = [&](const Value* value) { return wide_.contains(value); };
  return !asks_of_structure(op) && op.effect() != Effect::exits &&
         (std::ranges::any_of(op.operands, is_wide) || std::ranges::any_of(op.results, is_wide));
}

void WideValues::connect(const Op& op) {
  const auto flow = [&](const Value* from, const Value* to) {
    successors_[from].push_back(to);
    const bool is_slot = from->kind == ValueKind::result && from->op == nullptr;
    const bool hands_on = op.effect() <= Effect::view || op.effect() == Effect::nested ||
                          op.is(Opcode::call) || uses_slot(op.code);
    if (hands_on && (is_slot || from->type.is_reference())) same_as_[to].push_back(from);
  };
  for_each_handover(module_, op, flow);
  if (op.is(Opcode::push)) {
    for (std::size_t k = 1; k < op.operands.size(); ++k) {
      flow(op.operands[k], &slots_[{op.number, k - 1}]);
    }
  } else if (op.code > Opcode::push && op.code <= Opcode::take) {
    for (std::size_t k = 0; k < op.results.size(); ++k) {
      flow(&slots_[{op.number, k}], op.results[k]);
    }
    if (op.is(Opcode::reserve)) flow(op.result(), &slots_[{op.number, 0}]);
  } else if (op.regions.empty() && !op.is(Opcode::call) && !asks_of_structure(op) &&
             !is_marked_test(op)) {
    for (const Value* result : op.results) {
      for (const Value* operand : op.operands) flow(operand, result);
    }
  }
  if (op.has(Flag::derived) && !is_marked_test(op)) mark(op.result());
}

void WideValues::mark(const Value* value) {
  if (wide_.insert(value).second) pending_.push_back(value);
}

void WideValues::spread() {
  while (!pending_.empty()) {
    const Value* value = pending_.back();
    pending_.pop_back();
    for (const Value* successor : successors_[value]) mark(successor);
  }
}

// A rule may keep derivatives in memory that is no shadow. Each lane then needs its own.
void WideValues::widen_targets(const Op& op) {
  if (may_write_operands(op) && repeats(op)) {
    // It may write any of them, and a primal must be written once.
    for (const Value* operand : op.operands) {
      if (operand->type.is_reference()) written_.emplace_back(operand, &op);
    }
  }
  if (op.is(Opcode::kernel) && repeats(op)) {
    const Kernel kernel = Kernel::of(op.symbol);
    for (std::size_t k = 0; k < kernel.arity(); ++k) {
      if (is_written(kernel.role(k))) widen_sources(op.operands[k], &op, true);
    }
  }
  if ((op.effect() != Effect::writes && !is_atomic(op.code)) || !repeats(op)) return;
  widen_sources(op.operands.front(), &op, true);
  if (op.operands.back()->type.is_reference()) widen_sources(op.operands.back(), &op, false);
}

// Follows a reference back to where it, or what holds it, was made or given.
void WideValues::widen_sources(const Value* reference, const Op* write, bool is_target) {
  std::vector<const Value*> pending{reference};
  while (!pending.empty()) {
    const Value* value = pending.back();
    pending.pop_back();
    if (value->is_constant() || !traced_.emplace(value, is_target).second) continue;
    // An object that can reach no float is its own shadow.
    const bool is_own_shadow =
        value->type.is_reference() && !module_.is_differentiable(value->type);
    if (is_own_shadow && (!is_target || module_.is_differentiable(reference->type))) continue;
    const Op* op = value->kind == ValueKind::result ? value->op : nullptr;
    if (op != nullptr && (op->effect() == Effect::allocates || op->is(Opcode::reserve))) {
      mark(value);
    } else if (const auto found = same_as_.find(value); found != same_as_.end()) {
      pending.insert(pending.end(), found->second.begin(), found->second.end());
    } else if (is_target && op != nullptr && op->effect() == Effect::reads) {
      pending.push_back(op->operands.front());
    } else if (is_target) {
      written_.emplace_back(value, write);
    }
  }
}

void WideValues::check_control(const Op& op) const {
  std::span<Value* const> deciding;
  if (op.is(Opcode::if_)) deciding = op.operands;
  if (op.is(Opcode::for_)) deciding = std::span(op.operands).first(2);
  if (op.is(Opcode::while_)) deciding = std::span(op.body().yields).first(1);
  if (std::ranges::any_of(deciding, [&](const Value* v) { return wide_.contains(v); })) {
    refuse(&op, "branches on a derivative");
  }
}

void WideValues::refuse(const Op* op, const char* what) const {
  throw Error(Fault::unsupported,
              "cannot compute a batch of derivatives through this code, which " +
                  std::string(what) + ". Compute them one at a time",
              module_.position(op != nullptr ? op->location : 0));
}

}  // namespace adjoin::ad
