#include "rules/partial.h"

#include <cmath>

#include "ir/evaluate.h"
#include "rules/scalar.h"

namespace adjoin::rules {
namespace {

using ir::Opcode;

Slope slope_of(const ir::Op& op, std::size_t k, const Arguments& x, const Term& y) {
  switch (op.code) {
    case Opcode::primitive:
      return rule_of(*op.primitive).partials[k](x, y);
    case Opcode::sub:
      return Term(k == 0 ? 1 : -1);
    case Opcode::neg:
      return Term(-1);
    case Opcode::mul:
      return x[1 - k];
    case Opcode::scale:
      return k == 0 ? Slope(x[1]) : Slope(x[0], is_nonzero(x[0]));
    case Opcode::div:
      return k == 0 ? 1 / x[1] : -y * (1 / x[1]);
    case Opcode::min:
    case Opcode::max: {
      const Term second_wins = op.is(Opcode::min) ? x[1] < x[0] : x[1] > x[0];
      return {1, k == 1 ? second_wins : !second_wins};
    }
    case Opcode::select:
      return {1, k == 1 ? x[0] : !x[0]};
    default:  // add, convert and graft
      return Term(1);
  }
}

}  // namespace

bool has_partial(const ir::Op& op, std::size_t operand) {
  if (!ir::is_scalar_operation(op) || op.is(Opcode::stop_gradient)) return false;
  if (op.is(Opcode::graft)) return operand == 1;
  if (!op.result()->type.is_float() || !op.operands[operand]->type.is_float()) return false;
  return !op.is(Opcode::primitive) || rule_of(*op.primitive).partials[operand] != nullptr;
}

Partial emit_partial(ir::Builder& builder, const ir::Op& op, std::size_t operand) {
  Arguments x;
  for (std::size_t k = 0; k < op.operands.size(); ++k) x[k] = {builder, op.operands[k]};
  const Term y(builder, op.result());
  const Slope slope = slope_of(op, operand, x, y);
  return {slope.factor.beside(y), slope.is_gated ? slope.gate.beside(y) : nullptr};
}

ir::Value* apply_partial(ir::Builder& builder, const Partial& partial, ir::Value* derivative,
                         const ir::Type& to) {
  ir::Value* passed = derivative;
  if (partial.factor->is_constant(-1)) {
    passed = builder.unary(Opcode::neg, derivative);
  } else if (!partial.factor->is_constant(1)) {
    // A derivative of exactly zero says "this does not matter", so it must stay zero through an
    // infinite or NaN partial. That is `scale`; a plain product does for a finite constant.
    const bool is_finite = partial.factor->is_constant() && std::isfinite(partial.factor->real);
    passed = builder.binary(is_finite ? Opcode::mul : Opcode::scale, derivative, partial.factor);
  }
  if (partial.gate != nullptr) {
    passed = builder.select(partial.gate, passed, builder.function().zero(passed->type));
  }
  return builder.convert(passed, to);
}

}  // namespace adjoin::rules
