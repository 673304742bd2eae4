// Lets a rule be written as a formula, which emits IR as it is evaluated.
#pragma once

#include <array>
#include <initializer_list>
#include <string_view>

#include "ir/builder.h"

namespace adjoin::rules {

class Term {
 public:
  Term() = default;
  Term(ir::Builder& builder, ir::Value* value) : builder_(&builder), value_(value) {}
  // A number takes the type of the term that it meets.
  Term(double number) : number_(number) {}  // NOLINT(*-explicit-*)

  // This term as a value, beside `other`, which is not a bare number.
  [[nodiscard]] ir::Value* beside(const Term& other) const;

  static Term apply(ir::Opcode code, const Term& a, const Term& b);
  static Term call(std::string_view primitive, std::initializer_list<Term> arguments);

  Term operator-() const { return {*builder_, builder_->unary(ir::Opcode::neg, value_)}; }
  Term operator!() const { return {*builder_, builder_->unary(ir::Opcode::not_, value_)}; }

 private:
  ir::Builder* builder_ = nullptr;
  ir::Value* value_ = nullptr;
  double number_ = 0;
};

inline Term operator+(const Term& a, const Term& b) { return Term::apply(ir::Opcode::add, a, b); }
inline Term operator-(const Term& a, const Term& b) { return Term::apply(ir::Opcode::sub, a, b); }
inline Term operator*(const Term& a, const Term& b) { return Term::apply(ir::Opcode::mul, a, b); }
inline Term operator/(const Term& a, const Term& b) { return Term::apply(ir::Opcode::div, a, b); }
inline Term operator<(const Term& a, const Term& b) { return Term::apply(ir::Opcode::lt, a, b); }
inline Term operator>(const Term& a, const Term& b) { return Term::apply(ir::Opcode::gt, a, b); }
inline Term differs(const Term& a, const Term& b) { return Term::apply(ir::Opcode::ne, a, b); }

// A gate that only keeps a factor of 0 from an infinity. Unlike `differs`, it does not hide from a
// further derivative how the partial changes at 0.
Term is_nonzero(const Term& factor);

using Arguments = std::array<Term, 3>;

// A partial derivative: `factor` where `gate` holds. Elsewhere it is a branch not taken, which
// passes on nothing, even of an infinite derivative.
struct Slope {
  Slope(const Term& everywhere) : factor(everywhere) {}  // NOLINT(*-explicit-*)
  Slope(const Term& value, const Term& where) : factor(value), gate(where), is_gated(true) {}

  Term factor;
  Term gate;
  bool is_gated = false;
};

}  // namespace adjoin::rules
