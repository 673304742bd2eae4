// The operations that tie a custom rule to the code that calls it (see ad/custom/rules.h).
#pragma once

#include <algorithm>
#include <span>

#include "ir/ir.h"

namespace adjoin::ir {

// Whether differentiation leaves the call, and all that it runs, as it is.
inline bool is_passive_call(const Op& op) {
  return op.has(Flag::passive) || op.has(Flag::inactive);
}

// A tie's results are its first operands. Then come as many derivatives, which the rule gave; the
// `number` arguments that the rule is active in; and the residuals.
inline bool is_tie(const Op& op) {
  return op.is(Opcode::with_derivative) || op.is(Opcode::with_pullback);
}

inline std::span<Value* const> tied_derivatives(const Op& tie) {
  return std::span(tie.operands).subspan(tie.results.size(), tie.results.size());
}

inline std::span<Value* const> tied_arguments(const Op& tie) {
  return std::span(tie.operands)
      .subspan(2 * tie.results.size(), static_cast<std::size_t>(tie.number));
}

inline std::span<Value* const> tied_residuals(const Op& tie) {
  return std::span(tie.operands).subspan((2 * tie.results.size()) + tied_arguments(tie).size());
}

// Whether its reverse runs a rule that can touch shadows, or memory among its residuals.
inline bool ties_memory(const Op& op) {
  const auto is_reference = [](const Value* value) { return value->type.is_reference(); };
  return op.is(Opcode::with_pullback) && std::ranges::any_of(op.operands, is_reference);
}

// Whether its symbol is a function of the module.
inline bool names_function(const Op& op) {
  return has_callee(op.code) || op.is(Opcode::with_pullback) || op.is(Opcode::autodiff);
}

}  // namespace adjoin::ir
