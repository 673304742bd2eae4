#include "rules/term.h"

#include "rules/scalar.h"

namespace adjoin::rules {

ir::Value* Term::beside(const Term& other) const {
  return value_ != nullptr ? value_ : other.builder_->function().real(number_, other.value_->type);
}

Term Term::apply(ir::Opcode code, const Term& a, const Term& b) {
  const Term& known = a.value_ != nullptr ? a : b;
  return {*known.builder_, known.builder_->binary(code, a.beside(known), b.beside(known))};
}

Term Term::call(std::string_view primitive, std::initializer_list<Term> arguments) {
  const Term& known =
      arguments.begin()->value_ != nullptr ? *arguments.begin() : arguments.end()[-1];
  ir::Values operands;
  for (const Term& argument : arguments) operands.push_back(argument.beside(known));
  return {*known.builder_, known.builder_->primitive(*find_primitive(primitive), operands)};
}

Term is_nonzero(const Term& factor) {
  const Term gate = differs(factor, 0);
  gate.beside(gate)->op->flags.add(ir::Flag::derived);
  return gate;
}

}  // namespace adjoin::rules
