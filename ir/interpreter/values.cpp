// Interprets the operations on values: arithmetic on dual numbers, tuples and unions.
#include <algorithm>
#include <array>

#include "ir/evaluate.h"
#include "ir/interpreter/frame.h"

namespace adjoin::ir::interpreter {
namespace {

constexpr std::size_t max_operands = 3;

// A zero on either side gives nothing, even if the other is infinite or NaN.
double contribution(double tangent, double partial) {
  return tangent == 0 || partial == 0 ? 0 : tangent * partial;
}

double primitive_tangent(const Frame& frame, const Op& op, std::span<const Datum> x) {
  std::array<double, max_operands> arguments{};
  std::ranges::transform(x, arguments.begin(), &Datum::real);
  double sum = 0;
  for (std::size_t k = 0; k < x.size(); ++k) {
    if (x[k].tangent == 0) continue;
    if (!frame.environment.slope) frame.fault(op, "has a tangent, but the environment no slopes");
    sum += contribution(x[k].tangent, frame.environment.slope(
                                          *op.primitive, std::span(arguments).first(x.size()), k));
  }
  return sum;
}

double tangent_of(const Frame& frame, const Op& op, std::span<const Datum> x) {
  const Datum& a = x.front();
  const Datum& b = x.back();
  switch (op.code) {
    case Opcode::add:
      return a.tangent + b.tangent;
    case Opcode::sub:
      return a.tangent - b.tangent;
    case Opcode::neg:
      return -a.tangent;
    case Opcode::mul:
    case Opcode::scale:
      return contribution(a.tangent, b.real) + contribution(b.tangent, a.real);
    case Opcode::div:
      return contribution(a.tangent, 1 / b.real) -
             contribution(b.tangent, a.real / b.real / b.real);
    case Opcode::min:
      return b.real < a.real ? b.tangent : a.tangent;
    case Opcode::max:
      return b.real > a.real ? b.tangent : a.tangent;
    case Opcode::convert:
      return a.tangent;
    case Opcode::primitive:
      return primitive_tangent(frame, op, x);
    default:
      return 0;
  }
}

void check_integers(const Frame& frame, const Op& op, std::int64_t a, std::int64_t b,
                    std::int64_t wrapped) {
  using Wide = __int128;
  Wide exact = wrapped;
  if (op.is(Opcode::add)) {
    exact = Wide{a} + b;
  } else if (op.is(Opcode::sub)) {
    exact = Wide{a} - b;
  } else if (op.is(Opcode::mul)) {
    exact = Wide{a} * b;
  } else if (op.is(Opcode::neg)) {
    exact = -Wide{a};
  } else if (b == 0) {
    frame.fail(op, failure::division, "division by zero");
  } else if (b == -1 && !op.has(Flag::unsigned_) &&
             (op.is(Opcode::div) || op.is(Opcode::floordiv))) {
    exact = -Wide{a};
  }
  if (exact != wrapped) frame.fail(op, failure::overflow, "integer overflow");
}

// Where a member's leaves start among those of its tuple or union.
std::size_t first_leaf(const Type& aggregate, std::int64_t member) {
  std::size_t first = aggregate.is(TypeKind::union_) ? 1 : 0;
  for (std::int64_t k = 0; k < member; ++k) first += leaf_count(aggregate.members()[k]);
  return first;
}

}  // namespace

Datum run_arithmetic(const Frame& frame, const Op& op) {
  const std::size_t count = op.operands.size();
  std::array<Datum, max_operands> x;
  std::array<Scalar, max_operands> scalars;
  for (std::size_t k = 0; k < count; ++k) {
    x[k] = frame.operand(op, k);
    scalars[k] = {x[k].integer, x[k].real};
  }
  if (op.is(Opcode::bitcast) && x[0].tangent != 0) {
    frame.stop(op, Cause::unsupported, "the bits of a float have no derivative");
  }
  const Scalar y = evaluate(op, std::span(scalars).first(count));
  if (op.has(Flag::checked)) check_integers(frame, op, x[0].integer, x[1].integer, y.integer);
  if (!op.result()->type.is_float()) return {.integer = y.integer};
  return {.real = y.real, .tangent = tangent_of(frame, op, std::span(x).first(count))};
}

Datum run_aggregate(Frame& frame, const Op& op) {
  const Type& result = op.result()->type;
  Data given;
  for (const Value* operand : op.operands) {
    std::ranges::copy(leaves_of(operand->type, frame.get(operand)), std::back_inserter(given));
  }
  if (op.is(Opcode::tuple)) return frame.heap.assemble(result, given);
  if (op.is(Opcode::inject)) {
    Data all(leaf_count(result));
    all.front().integer = op.number < 128 ? op.number : op.number - 256;  // an i8
    std::ranges::copy(given, std::span(all).subspan(first_leaf(result, op.number)).begin());
    return frame.heap.assemble(result, all);
  }
  if (!op.is(Opcode::extract)) {
    const std::int64_t tag = static_cast<std::uint8_t>(given.front().integer);
    if (op.is(Opcode::tag)) return {.integer = tag};
    if (tag != op.number) frame.violate(op, failure::cast, "the union holds another alternative");
  }
  const std::size_t first = first_leaf(op.operands[0]->type, op.number);
  return frame.heap.assemble(result, std::span(given).subspan(first, leaf_count(result)));
}

}  // namespace adjoin::ir::interpreter
