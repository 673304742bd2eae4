// Generated arithmetic agrees with ir::evaluate, at every width and on the awkward values.
#include <doctest/doctest.h>

#include <bit>
#include <cmath>
#include <limits>

#include "ir/evaluate.h"
#include "rules/scalar.h"
#include "tests/jit/native.h"

namespace adjoin::testing {
namespace {

using Lines = std::vector<std::string>;

std::int64_t bits_of(ir::Scalar x, const ir::Type& type) {
  if (type.is(ir::TypeKind::f64))
    return std::bit_cast<std::int64_t>(std::isnan(x.real) ? 1.5e300 : x.real);
  if (type.is(ir::TypeKind::f32)) {
    return std::bit_cast<std::uint32_t>(std::isnan(x.real) ? 1.5e30F : static_cast<float>(x.real));
  }
  return type.bits() == 64 ? x.integer : x.integer & ((std::int64_t{1} << type.bits()) - 1);
}

std::int64_t word_of(ir::Scalar x, const ir::Type& type) {
  if (type.is(ir::TypeKind::f32)) return std::bit_cast<std::uint32_t>(static_cast<float>(x.real));
  return type.is_float() ? std::bit_cast<std::int64_t>(x.real) : x.integer;
}

ir::Scalar scalar_of(std::int64_t word, const ir::Type& type) {
  if (type.is(ir::TypeKind::f32))
    return {.real = std::bit_cast<float>(static_cast<std::int32_t>(word))};
  return type.is_float() ? ir::Scalar{.real = std::bit_cast<double>(word)} : ir::Scalar{word};
}

// Each line computes something of %a and %b, and is tried on every pair of `values`.
void check_lines(const std::string& type, const Lines& lines,
                 const std::vector<ir::Scalar>& values) {
  std::string body;
  std::string names;
  for (std::size_t k = 0; k < lines.size(); ++k) {
    body += "%r" + std::to_string(k) + " = " + lines[k] + "\n";
    names += (k > 0 ? ", %r" : "%r") + std::to_string(k);
  }
  const std::string head = "func @f(%a: " + type + ", %b: " + type + ")";
  const ad::Program program = core_program(head + " {\n" + body + "}\n");
  const ir::Region& region = program.module.functions.front()->body;
  std::string types;
  for (const ir::Op* op : region.ops)
    types += (types.empty() ? "" : ", ") + op->result()->type.text();
  Native native(head + " -> " + types + " {\n" + body + "return " + names + "\n}\n");

  const ir::Type& given = region.arguments.front()->type;
  for (const ir::Scalar a : values) {
    for (const ir::Scalar b : values) {
      const std::vector<std::int64_t> results = native({word_of(a, given), word_of(b, given)});
      for (std::size_t k = 0; k < lines.size(); ++k) {
        const ir::Op& op = *region.ops[k];
        std::vector<ir::Scalar> operands;
        for (const ir::Value* x : op.operands) {
          operands.push_back(x->is_constant() ? ir::Scalar{x->integer, x->real}
                             : x->name == "a" ? a
                                              : b);
        }
        const ir::Type& result = op.result()->type;
        INFO(type, " ", lines[k], " of ", a.integer, " ", a.real, " and ", b.integer, " ", b.real);
        ir::Scalar got = scalar_of(results[k], result);
        // The zero that `scale` gives for a zero derivative may have either sign.
        if (op.is(ir::Opcode::scale) && a.real == 0) got.real = std::abs(got.real);
        REQUIRE(bits_of(got, result) == bits_of(ir::evaluate(op, operands), result));
      }
    }
  }
}

Lines binary(const Lines& names) {
  Lines lines;
  for (const std::string& name : names) lines.push_back(name + " %a, %b");
  return lines;
}

void add_conversions(Lines& lines) {
  for (const std::string to : {"bool", "i8", "i16", "i32", "i64", "f32", "f64"}) {
    lines.push_back("convert %a : " + to);
    lines.push_back("convert.unsigned %a : " + to);
  }
}

}  // namespace

TEST_CASE("integer operations are total, and wrap as the IR says") {
  for (const int bits : {8, 16, 32, 64}) {
    const std::string type = "i" + std::to_string(bits);
    Lines lines = binary({"add",
                          "sub",
                          "mul",
                          "div",
                          "rem",
                          "div.unsigned",
                          "rem.unsigned",
                          "floordiv",
                          "floormod",
                          "min",
                          "max",
                          "and",
                          "or",
                          "xor",
                          "shl",
                          "shr",
                          "shr.unsigned",
                          "eq",
                          "ne",
                          "lt",
                          "le",
                          "gt",
                          "ge",
                          "lt.unsigned",
                          "le.unsigned",
                          "gt.unsigned",
                          "ge.unsigned",
                          "add_overflows",
                          "sub_overflows",
                          "mul_overflows",
                          "wrap"});
    lines.insert(lines.end(), {"neg %a", "not %a"});
    for (const char* name : {"div", "rem", "floordiv", "floormod", "shl", "shr"}) {
      for (const char* constant : {"0", "1", "-1", "7", "-7", "8", "100"}) {
        lines.push_back(
            std::string(name).append(" %a, ").append(constant).append(":").append(type));
      }
    }
    add_conversions(lines);
    const std::int64_t least = std::numeric_limits<std::int64_t>::min() >> (64 - bits);
    check_lines(type, lines,
                {{0},
                 {1},
                 {-1},
                 {2},
                 {7},
                 {-7},
                 {-14},
                 {bits - 1},
                 {bits},
                 {least},
                 {least + 1},
                 {~least}});
  }
}

TEST_CASE("bools combine and convert as 0 and 1") {
  Lines lines = binary({"and", "or", "xor", "eq", "ne"});
  lines.emplace_back("not %a");
  add_conversions(lines);
  check_lines("bool", lines, {{0}, {1}});
}

TEST_CASE("float operations keep NaN, infinity and the sign of zero") {
  constexpr double inf = std::numeric_limits<double>::infinity();
  std::vector<ir::Scalar> values;
  for (const double x : {0.0, -0.0, 1.0, -2.5, 300.75, -0x1p70, 0x1p63, inf, -inf, std::nan("")}) {
    values.push_back({.real = x});
  }
  Lines lines = binary(
      {"add", "sub", "mul", "div", "min", "max", "scale", "eq", "ne", "lt", "le", "gt", "ge"});
  lines.emplace_back("neg %a");
  add_conversions(lines);
  check_lines("f32", lines, values);
  for (const rules::ScalarRule& rule : rules::scalar_rules()) {
    const std::array operands{" %a", " %a, %b", " %a, %b, %a"};
    lines.push_back(std::string(rule.primitive.name) + operands.at(rule.primitive.arity - 1));
  }
  check_lines("f64", lines, values);
}

}  // namespace adjoin::testing
