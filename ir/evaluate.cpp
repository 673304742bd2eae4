#include "ir/evaluate.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace adjoin::ir {
namespace {

using Wide = __int128;

Wide widen(std::int64_t x, int bits, bool is_unsigned) {
  return is_unsigned ? x & ((Wide{1} << bits) - 1) : x;
}

std::int64_t narrow(Wide x, int bits) {
  if (bits == 1) return static_cast<std::int64_t>(x & 1);
  const int spare = 64 - bits;
  return (static_cast<std::int64_t>(x) << spare) >> spare;
}

template <class T>
bool compare(Opcode code, T a, T b) {
  switch (code) {
    case Opcode::eq:
      return a == b;
    case Opcode::ne:
      return a != b;
    case Opcode::lt:
      return a < b;
    case Opcode::le:
      return a <= b;
    case Opcode::gt:
      return a > b;
    default:
      return a >= b;
  }
}

Wide divide(Opcode code, Wide a, Wide b) {
  if (b == 0) return 0;
  Wide quotient = a / b;
  const bool floors = code == Opcode::floordiv || code == Opcode::floormod;
  if (floors && a % b != 0 && (a < 0) != (b < 0)) --quotient;
  return code == Opcode::div || code == Opcode::floordiv ? quotient : a - (quotient * b);
}

// The exact result, before it wraps.
Wide integer_result(Opcode code, Wide a, Wide b, int bits) {
  const auto count = static_cast<int>(std::min<Wide>(widen(narrow(b, 64), bits, true), 64));
  switch (code) {
    case Opcode::add:
    case Opcode::add_overflows:
      return a + b;
    case Opcode::sub:
    case Opcode::sub_overflows:
      return a - b;
    case Opcode::mul:
    case Opcode::mul_overflows:
      return a * b;
    case Opcode::neg:
      return -a;
    case Opcode::min:
      return std::min(a, b);
    case Opcode::max:
      return std::max(a, b);
    case Opcode::and_:
      return a & b;
    case Opcode::or_:
      return a | b;
    case Opcode::xor_:
      return a ^ b;
    case Opcode::not_:
      return ~a;
    case Opcode::shl:
      return a << count;
    case Opcode::shr:
      return a >> count;
    case Opcode::wrap:
      return a < 0 ? a + b : a;
    default:
      return divide(code, a, b);
  }
}

double float_result(const Op& op, std::span<const Scalar> operands) {
  const double a = operands.front().real;
  const double b = operands.back().real;
  switch (op.code) {
    case Opcode::add:
      return a + b;
    case Opcode::sub:
      return a - b;
    case Opcode::mul:
      return a * b;
    case Opcode::div:
      return a / b;
    case Opcode::neg:
      return -a;
    case Opcode::min:
      return b < a ? b : a;
    case Opcode::max:
      return b > a ? b : a;
    case Opcode::scale:
      return a == 0 ? 0 : a * b;
    case Opcode::primitive: {
      std::array<double, 3> arguments{};
      std::ranges::transform(operands, arguments.begin(), &Scalar::real);
      return op.primitive->evaluate(std::span(arguments).first(operands.size()));
    }
    default:
      return a;
  }
}

Scalar make_float(double x, const Type& type) {
  return {.real = type.is(TypeKind::f32) ? static_cast<float>(x) : x};
}

Scalar converted(Scalar x, const Type& from, const Type& to, bool is_unsigned) {
  if (to.is(TypeKind::boolean)) return {.integer = x.integer != 0 || x.real != 0 ? 1 : 0};
  if (!from.is_float()) {
    const Wide value = widen(x.integer, from.bits(), is_unsigned);
    if (!to.is_float()) return {.integer = narrow(value, to.bits())};
    return {.real = to.is(TypeKind::f32) ? static_cast<float>(value) : static_cast<double>(value)};
  }
  if (to.is_float()) return make_float(x.real, to);
  if (std::isnan(x.real)) return {};
  const Wide end = Wide{1} << (is_unsigned ? to.bits() : to.bits() - 1);
  const auto value = static_cast<Wide>(std::clamp(x.real, -0x1p100, 0x1p100));
  return {.integer = narrow(std::clamp<Wide>(value, is_unsigned ? 0 : -end, end - 1), to.bits())};
}

Scalar reinterpreted(Scalar x, const Type& to) {
  switch (to.kind()) {
    case TypeKind::f64:
      return {.real = std::bit_cast<double>(x.integer)};
    case TypeKind::f32:
      return {.real = std::bit_cast<float>(static_cast<std::int32_t>(x.integer))};
    case TypeKind::i64:
      return {.integer = std::bit_cast<std::int64_t>(x.real)};
    default:
      return {.integer = std::bit_cast<std::int32_t>(static_cast<float>(x.real))};
  }
}

}  // namespace

bool is_scalar_operation(const Op& op) {
  return op.code <= Opcode::stop_gradient && op.operands.back()->type.is_scalar();
}

Scalar evaluate(const Op& op, std::span<const Scalar> operands) {
  const Type& from = op.operands.front()->type;
  const Type& to = op.result()->type;
  const bool is_unsigned = op.has(Flag::unsigned_);
  if (op.is(Opcode::select)) return operands[operands[0].integer != 0 ? 1 : 2];
  if (op.is(Opcode::convert)) return converted(operands[0], from, to, is_unsigned);
  if (op.is(Opcode::bitcast)) return reinterpreted(operands[0], to);
  if (from.is_float()) {
    if (!is_comparison(op.code)) return make_float(float_result(op, operands), to);
    return {.integer = compare(op.code, operands[0].real, operands[1].real) ? 1 : 0};
  }
  const Wide a = widen(operands.front().integer, from.bits(), is_unsigned);
  const Wide b = widen(operands.back().integer, from.bits(), is_unsigned);
  if (is_comparison(op.code)) return {.integer = compare(op.code, a, b) ? 1 : 0};
  const Wide exact = integer_result(op.code, a, b, from.bits());
  const std::int64_t wrapped = narrow(exact, from.bits());
  if (to == from) return {.integer = wrapped};
  return {.integer = wrapped != exact ? 1 : 0};
}

}  // namespace adjoin::ir
