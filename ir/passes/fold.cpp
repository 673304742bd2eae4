#include "ir/passes/fold.h"

#include <algorithm>
#include <cmath>

#include "ir/evaluate.h"
#include "ir/passes/fold_references.h"

namespace adjoin::ir {
namespace {

bool commutes(const Op& op) {
  switch (op.code) {
    case Opcode::add:
    case Opcode::mul:
    case Opcode::and_:
    case Opcode::or_:
    case Opcode::xor_:
    case Opcode::eq:
    case Opcode::ne:
      return true;
    default:
      return false;
  }
}

Value* fold_constants(const Op& op, Function& fn) {
  std::vector<Scalar> operands;
  for (const Value* operand : op.operands) {
    if (!operand->is_constant()) return nullptr;
    operands.push_back({operand->integer, operand->real});
  }
  const Scalar result = evaluate(op, operands);
  const Type& type = op.result()->type;
  if (!type.is_float()) return fn.integer(result.integer, type);
  // The text form cannot spell the bits of a NaN.
  return std::isnan(result.real) ? nullptr : fn.real(result.real, type);
}

Opcode opposite(Opcode comparison) {
  switch (comparison) {
    case Opcode::eq:
      return Opcode::ne;
    case Opcode::ne:
      return Opcode::eq;
    case Opcode::lt:
      return Opcode::ge;
    case Opcode::le:
      return Opcode::gt;
    case Opcode::gt:
      return Opcode::le;
    default:
      return Opcode::lt;
  }
}

Value* fold_not(const Value* x, Builder& b) {
  if (const Op* inner = x->defined_by(Opcode::not_)) return inner->operands[0];
  const Op* test = x->kind == ValueKind::result ? x->op : nullptr;
  if (test == nullptr || !is_comparison(test->code)) return nullptr;
  if (test->has(Flag::derived)) return nullptr;
  // With a NaN, only `eq` and `ne` are opposites.
  if (test->operands[0]->type.is_float() && test->code > Opcode::ne) return nullptr;
  return b.binary(opposite(test->code), test->operands[0], test->operands[1], test->flags);
}

// A test of which constant was selected is the selection's own condition.
Value* fold_test_of_choice(const Op& op, Builder& b) {
  const Op* choice = op.operands[0]->defined_by(Opcode::select);
  if (choice == nullptr || (op.operands.size() > 1 && !op.operands[1]->is_constant())) return {};
  if (!choice->operands[1]->is_constant() || !choice->operands[2]->is_constant()) return nullptr;
  const auto with = [&](Value* constant) {
    Values operands = op.operands;
    operands[0] = constant;
    return b.copy(op, operands)->result();
  };
  Value* if_true = with(choice->operands[1]);
  return b.select(choice->operands[0], if_true, with(choice->operands[2]));
}

Value* fold_integers(const Op& op, Builder& b) {
  Value* x = op.operands.front();
  Value* y = op.operands.back();
  Function& fn = b.function();
  const bool is_all_ones = y->is_constant(y->type.is(TypeKind::boolean) ? 1 : -1);
  if (is_comparison(op.code)) {
    if (x != y) return fold_test_of_choice(op, b);
    return fn.boolean(op.is(Opcode::eq) || op.is(Opcode::le) || op.is(Opcode::ge));
  }
  switch (op.code) {
    case Opcode::sub:
    case Opcode::xor_:
      if (x == y) return fn.zero(x->type);
      [[fallthrough]];
    case Opcode::add:
    case Opcode::shl:
    case Opcode::shr:
      return y->is_constant(0) ? x : nullptr;
    case Opcode::mul:
      if (y->is_constant(0)) return y;
      [[fallthrough]];
    case Opcode::div:
    case Opcode::floordiv:
      return y->is_constant(1) ? x : nullptr;
    case Opcode::and_:
      if (y->is_constant(0)) return y;
      return x == y || is_all_ones ? x : nullptr;
    case Opcode::or_:
      if (is_all_ones) return y;
      return x == y || y->is_constant(0) ? x : nullptr;
    case Opcode::min:
    case Opcode::max:
      return x == y ? x : nullptr;
    case Opcode::not_:
      return fold_not(x, b);
    case Opcode::wrap:
      return x->is_constant() && x->integer >= 0 ? x : nullptr;
    case Opcode::convert:
      return fold_test_of_choice(op, b);
    default:
      return nullptr;
  }
}

Value* fold_sum(const Op& op, Builder& b) {
  Value* x = op.operands[0];
  Value* y = op.operands[1];
  const bool adds = op.is(Opcode::add);
  if (y->is_constant(0) && (op.has(Flag::reassoc) || std::signbit(y->real) == adds)) return x;
  if (!adds && x->is_constant(0) && op.has(Flag::reassoc)) return b.unary(Opcode::neg, y);
  const Op* negated = y->defined_by(Opcode::neg);
  if (negated == nullptr) return nullptr;
  return b.binary(adds ? Opcode::sub : Opcode::add, x, negated->operands[0], op.flags);
}

Value* fold_floats(const Op& op, Builder& b) {
  Value* x = op.operands.front();
  Value* y = op.operands.back();
  switch (op.code) {
    case Opcode::add:
    case Opcode::sub:
      return fold_sum(op, b);
    case Opcode::mul:
      if (y->is_constant(-1)) return b.unary(Opcode::neg, x);
      return y->is_constant(1) ? x : nullptr;
    case Opcode::div: {
      int exponent = 0;
      const bool is_power_of_two = y->is_constant() && std::frexp(y->real, &exponent) == 0.5;
      if (!is_power_of_two || std::abs(exponent) > 100) return nullptr;
      return b.mul(x, b.function().real(1 / y->real, y->type));
    }
    case Opcode::scale:
      if (!x->is_constant()) return nullptr;
      return x->real == 0 ? x : b.mul(x, y);
    case Opcode::neg: {
      const Op* inner = x->defined_by(Opcode::neg);
      return inner != nullptr ? inner->operands[0] : nullptr;
    }
    case Opcode::convert: {
      const Op* inner = x->defined_by(Opcode::convert);
      const Type& to = op.result()->type;
      const bool round_trip = inner != nullptr && inner->operands[0]->type == to;
      return round_trip && to.is(TypeKind::f32) ? inner->operands[0] : nullptr;
    }
    default:
      return nullptr;
  }
}

// c ? s + x : s  is  s + (c ? x : nothing), which leaves a running sum a plain chain of additions.
Value* fold_conditional_sum(const Op& op, Builder& b) {
  for (const int side : {1, 2}) {
    const Value* sum = op.operands[side];
    Value* start = op.operands[3 - side];
    const Op* step = sum->kind == ValueKind::result ? sum->op : nullptr;
    if (step == nullptr || step->code > Opcode::sub || step->operands[0] != start) continue;
    Values terms = op.operands;
    terms[side] = step->operands[1];
    terms[3 - side] = b.function().real(step->is(Opcode::add) ? -0.0 : 0.0, start->type);
    return b.binary(step->code, start, b.select(terms[0], terms[1], terms[2]), step->flags);
  }
  return nullptr;
}

Value* fold_select(const Op& op, Builder& b) {
  Value* condition = op.operands[0];
  Value* x = op.operands[1];
  Value* y = op.operands[2];
  if (condition->is_constant()) return condition->integer != 0 ? x : y;
  if (x == y) return x;
  if (const Op* inverse = condition->defined_by(Opcode::not_)) {
    return b.select(inverse->operands[0], y, x);
  }
  if (x->type.is_float()) return fold_conditional_sum(op, b);
  if (!x->type.is(TypeKind::boolean) || (!x->is_constant() && !y->is_constant())) return nullptr;
  const Value* fixed = x->is_constant() ? x : y;
  if ((fixed == x) != fixed->is_constant(1)) condition = b.unary(Opcode::not_, condition);
  return b.binary(fixed->is_constant(1) ? Opcode::or_ : Opcode::and_, condition,
                  fixed == x ? y : x);
}

}  // namespace

Value* fold(Op& op, Builder& b) {
  if (op.is(Opcode::select)) return fold_select(op, b);
  if (!is_scalar_operation(op)) return fold_references(op, b);
  if (Value* constant = fold_constants(op, b.function())) return constant;
  if (op.is(Opcode::convert) && op.operands[0]->type == op.result()->type) return op.operands[0];
  if (commutes(op) && op.operands[0]->is_constant()) std::swap(op.operands[0], op.operands[1]);
  return op.operands[0]->type.is_float() ? fold_floats(op, b) : fold_integers(op, b);
}

}  // namespace adjoin::ir
