// Reads a use of a library operation, as a call to a function that is written for its operands.
#include <limits>

#include "ir/text/literals.h"
#include "ir/text/parse_body.h"

namespace adjoin::ir::text {

void BodyParser::read_library_use(Op& op, const Token& word, const Token& start) {
  LibraryUse use{.name = op.primitive->name};
  for (std::string_view rest = word.text.substr(use.name.size()); !rest.empty();) {
    rest.remove_prefix(1);
    rest.remove_prefix(use.options.emplace_back(rest.substr(0, rest.find('.'))).size());
  }
  if (lexer_.accept("#"))
    use.axis = static_cast<int>(lexer_.expect_integer("an axis", 0, max_rank));
  read_operands(op.operands);
  use.operands = op.operands;
  op.location = read_location(lexer_, module_, start);
  const Function* callee = nullptr;
  try {
    callee = &instantiate(use, op.primitive->write(use));
  } catch (const Error& error) {
    lexer_.fail(word, "`" + std::string(use.name) + "` " + error.what());
  }
  op.code = Opcode::call;
  op.primitive = nullptr;
  op.symbol = callee->name;
  for (const Type& type : callee->result_types()) fn_.make_result(&op, type);
}

const Function& BodyParser::instantiate(const LibraryUse& use, const std::string& source) {
  std::string key = source;
  for (const Value* operand : use.operands) key += operand->type.text();
  std::string& name = module_.library_instances[key];
  if (!name.empty()) return *module_.find(name);

  Function& callee = module_.add_function(std::string(use.name));
  name = callee.name;
  Lexer lexer(source, "<library>");
  Names parameters;
  for (const Value* operand : use.operands) {
    parameters.push_back(&lexer.expect(TokenKind::value, "a parameter"));
    callee.add_parameter(operand->type);
  }
  if (lexer.accept("->")) callee.body.yields = {callee.zero(read_type(lexer))};
  BodyParser(lexer, module_, callee, find_primitive_, size_).read_function(parameters);
  // With no place of its own, an error is reported at the use.
  walk(callee.body, [](Op& inner) { inner.location = 0; });
  return callee;
}

}  // namespace adjoin::ir::text
