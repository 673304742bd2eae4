// Reads the operations and regions of one function.
#include "ir/text/parse_body.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <ranges>
#include <string>

#include "ir/segment.h"
#include "ir/text/literals.h"
#include "ir/text/syntax.h"
#include "ir/verify/limits.h"
#include "ir/verify/types.h"
#include "ir/verify/typing.h"

namespace adjoin::ir::text {
namespace {

std::optional<Opcode> opcode_written(std::string_view name) {
  if (name == "try") return Opcode::try_catch;
  const std::optional<Opcode> code = find_opcode(name);
  const bool internal = code == Opcode::primitive || code == Opcode::try_catch ||
                        code == Opcode::try_finally || code == Opcode::graft ||
                        (code >= Opcode::covers && code <= Opcode::with_pullback);
  return internal ? std::nullopt : code;
}

// Whether the region ends in an exit, or in a choice between regions that all do.
bool always_exits(const Region& region) {
  if (region.ops.empty()) return false;
  const Op& last = *region.ops.back();
  if (last.is(Opcode::if_) || last.is(Opcode::try_catch)) {
    return std::ranges::all_of(last.regions, always_exits);
  }
  if (last.is(Opcode::try_finally)) return std::ranges::any_of(last.regions, always_exits);
  return region.ends_in_exit();
}

// A long name costs as much to compare and print as several parts.
std::int64_t parts_of(const Type& type) {
  if (type.is(TypeKind::object)) return 1 + (std::ssize(type.layout()) / 256);
  if (type.is(TypeKind::array) || type.is(TypeKind::variable)) return 1 + parts_of(type.element());
  if (!type.is_aggregate()) return 1;
  std::int64_t parts = 1;
  for (const Type& member : type.members()) parts += parts_of(member);
  return parts;
}

}  // namespace

void BodyParser::read_function(std::span<const Token* const> parameters) {
  const std::size_t first = lexer_.peek(1).is(TokenKind::newline) ? 2 : 1;
  if (lexer_.peek(first).is(TokenKind::label)) {
    lexer_.seek(lexer_.place() + first);
    return read_blocks(parameters);
  }
  const std::vector<Type> results = fn_.result_types();
  // A recursive call reads the function's yields, so they are replaced only at the end.
  Region body{.arguments = fn_.body.arguments};
  Ending ending = read_region(body, parameters);
  if (ending.yield != nullptr)
    lexer_.fail(*ending.yield, "a function ends in `return`, not `yield`");
  if (!body.ops.empty() && body.ops.back()->is(Opcode::return_)) {
    body.yields = body.ops.back()->operands;
    body.ops.pop_back();
  } else {
    complete(nullptr, body, ending, results);
  }
  fn_.body = std::move(body);
}

void BodyParser::count(const Token& at, std::int64_t more) {
  size_ += more;
  if (size_ <= max_program_size) return;
  lexer_.fail(at, "the program has more than " + std::to_string(max_program_size) +
                      " operations, operands and results, counting each part of a type" +
                      too_large);
}

void BodyParser::leave_scope(std::size_t outer) {
  for (; in_scope_.size() > outer; in_scope_.pop_back()) in_scope_.back()->visible = false;
}

void BodyParser::define(const Token& name, Value* value) {
  const auto [entry, is_new] = definitions_.try_emplace(name.text, Definition{value, name.line});
  if (!is_new) {
    lexer_.fail(name, std::string(name.text) + " is already defined, on line " +
                          std::to_string(entry->second.line) +
                          "; pick another name, or use `var` for a local that changes");
  }
  if (const auto fault = fault_in(value->type, &module_)) lexer_.fail(name, *fault);
  value->name = name.name();
  in_scope_.push_back(&entry->second);
}

bool BodyParser::at_operand() const {
  return lexer_.peek().is(TokenKind::value) || starts_literal(lexer_.peek());
}

Value* BodyParser::read_operand() {
  if (starts_literal(lexer_.peek())) return read_literal(lexer_, fn_);
  const Token& name = lexer_.expect(TokenKind::value, "a value or a literal");
  const auto found = definitions_.find(name.text);
  if (!blocks_.empty() && (found == definitions_.end() || !found->second.visible)) {
    lexer_.fail(name, std::string(name.text) + " is not defined on every path to this use; pass " +
                          "it as a block's parameter, or use `var`");
  }
  if (found == definitions_.end()) {
    lexer_.fail(name, std::string(name.text) + " is not defined before this use");
  }
  if (!found->second.visible) {
    lexer_.fail(name, std::string(name.text) + " is not visible outside its region, on line " +
                          std::to_string(found->second.line) + "; `yield` it from there");
  }
  count(name, parts_of(found->second.value->type));
  return found->second.value;
}

void BodyParser::read_operands(Values& operands) {
  if (!at_operand()) return;
  operands.push_back(read_operand());
  while (lexer_.accept(",")) operands.push_back(read_operand());
}

void BodyParser::end_line() {
  if (!lexer_.peek().is("}")) lexer_.expect(TokenKind::newline, "the end of the line");
}

void BodyParser::read_statement(std::vector<Op*>& ops) {
  const Token& start = lexer_.peek();
  if (!ops.empty() && ops.back()->effect() == Effect::exits) {
    lexer_.fail(start, "nothing can follow " + describe(*ops.back()) + ", which ends its region");
  }
  Names names;
  if (start.is(TokenKind::value)) {
    names.push_back(&lexer_.next());
    while (lexer_.accept(",")) names.push_back(&lexer_.expect(TokenKind::value, "a result's name"));
    lexer_.expect("=");
  }
  const Token& word = lexer_.peek();
  Op& op = *read_opcode();
  if (op.primitive != nullptr && op.primitive->write != nullptr) {
    read_library_use(op, word, start);
  } else if (op.effect() == Effect::nested) {
    read_nested(op, start);
  } else {
    read_plain(op, start);
  }
  if (!names.empty() && names.size() != op.results.size()) {
    const bool untyped = op.results.empty() && !op.regions.empty() && !is_loop(op.code);
    lexer_.fail(start, describe(op) + " gives " + describe(types_of(op.results)) + ", but " +
                           std::to_string(names.size()) + " results are named" +
                           (untyped ? "; `yield` them, or state their types with `->`" : ""));
  }
  for (std::size_t k = 0; k < names.size(); ++k) define(*names[k], op.results[k]);
  count(start, 1);
  for (const Value* result : op.results) count(start, parts_of(result->type));
  ops.push_back(&op);
  end_line();
}

Op* BodyParser::read_opcode() {
  if (const Token& token = lexer_.peek();
      token.is(TokenKind::label) || token.is("jump") || token.is("branch")) {
    lexer_.fail(token, "basic blocks make up a function's whole body, which starts with a label");
  }
  const Token& word = lexer_.expect(TokenKind::word, "an operation");
  std::string_view rest = word.text;
  const auto next_part = [&rest] {
    const std::string_view part = rest.substr(0, rest.find('.'));
    rest.remove_prefix(part.size());
    return part;
  };
  const std::string_view name = next_part();
  const std::optional<Opcode> code = opcode_written(name);
  Op* op = fn_.make_op(code.value_or(Opcode::primitive), 0);
  if (!code) {
    op->primitive = find_primitive_ ? find_primitive_(name) : nullptr;
    if (op->primitive == nullptr) {
      lexer_.fail(word, "there is no operation `" + std::string(name) + "`");
    }
    if (op->primitive->write != nullptr) return op;
  }
  while (!rest.empty()) {
    rest.remove_prefix(1);
    const std::string_view part = next_part();
    const std::optional<Flag> flag = find_flag(part);
    const bool internal = flag >= Flag::passive && flag <= Flag::linear;
    if (!flag || internal) lexer_.fail(word, "there is no flag `." + std::string(part) + "`");
    op->flags.add(*flag);
  }
  return op;
}

void BodyParser::read_plain(Op& op, const Token& start) {
  read_attributes(op);
  const Operands form = syntax_of(op.code).operands;
  if (form == Operands::parenthesised) {
    lexer_.expect("(");
    lexer_.list_until(")", [&] { op.operands.push_back(read_operand()); });
  } else if (form == Operands::indexed) {
    read_indexed(op);
  } else if (form == Operands::cell && !op.has(Flag::host)) {
    read_cell(op);
  } else {
    read_operands(op.operands);
  }
  std::vector<Type> stated;
  if (lexer_.peek().is(":")) {
    if (!states_types(op.code) && !op.is(Opcode::slice)) {
      lexer_.fail(lexer_.peek(), describe(op) + " takes no type: it follows from the operands");
    }
    lexer_.next();
    stated = read_types(lexer_);
  }
  op.location = read_location(lexer_, module_, start);
  if (!lexer_.peek().is(TokenKind::newline) && !lexer_.peek().is("}")) {
    lexer_.expected(op.operands.empty() ? "an operand" : "`,` or the end of the line");
  }
  if (op.is(Opcode::return_) && types_of(op.operands) != fn_.result_types()) {
    throw Error(Fault::invalid_ir,
                "`return` gives " + describe(types_of(op.operands)) + ", but @" + fn_.name +
                    " is declared to return " + describe(fn_.result_types()),
                module_.position(op.location));
  }
  for (const Type& type : infer_results(module_, op, stated)) fn_.make_result(&op, type);
  if (op.is(Opcode::slice) && !stated.empty() && stated != types_of(op.results)) {
    lexer_.fail(start, "`slice` gives " + op.result()->type.text() + ", not " + describe(stated));
  }
}

void BodyParser::read_attributes(Op& op) {
  const Syntax syntax = syntax_of(op.code);
  if (syntax.hash == Hash::number) {
    if (!lexer_.accept("#")) lexer_.expected("`#` and a number after " + describe(op));
    op.number = lexer_.expect_integer("a number", 0, std::numeric_limits<std::int64_t>::max());
  } else if (syntax.hash == Hash::leaf && lexer_.accept("#")) {
    op.leaf = static_cast<int>(lexer_.expect_integer("a leaf", 0, max_type_parts));
  }
  if (syntax.head == Head::string) op.symbol = lexer_.expect_string("a string in quotes");
  if (syntax.head == Head::global) op.symbol = lexer_.expect(TokenKind::global, "an @name").name();
  if (op.is(Opcode::autodiff)) op.activities = lexer_.expect_string("activities, such as \"dc:d\"");
  if (is_checkpointed_call(op)) op.activities = lexer_.expect_string("roles, such as \"Nvs\"");
  if (syntax.head == Head::label) read_target(op);
}

void BodyParser::read_indexed(Op& op) {
  op.operands.push_back(read_operand());
  if (op.is(Opcode::watch) && !lexer_.peek().is("[")) return;
  lexer_.expect("[");
  lexer_.list_until("]", [&] { op.operands.push_back(read_operand()); });
  if (op.effect() != Effect::writes) return;
  lexer_.expect(",");
  op.operands.push_back(read_operand());
}

void BodyParser::read_cell(Op& op) {
  if (lexer_.peek().is(TokenKind::string)) {
    op.symbol = lexer_.expect_string("a field's name");
    op.operands.push_back(read_operand());
  } else {
    read_indexed(op);
  }
  while (lexer_.accept(",")) op.operands.push_back(read_operand());
}

void BodyParser::read_target(Op& op) {
  const Token& label = lexer_.expect(TokenKind::label, "a label, such as ^loop");
  for (const auto& [name, outer] : std::views::reverse(enclosing_)) {
    if (name != label.text) continue;
    op.target = outer;
    return;
  }
  if (op.is(Opcode::rethrow) && !blocks_.empty()) return raise_from_handler(op, label);
  lexer_.fail(label, "no enclosing operation has the label " + std::string(label.text));
}

void BodyParser::read_nested(Op& op, const Token& start) {
  if (enclosing_.size() >= max_nesting) {
    lexer_.fail(start, "regions nest more than " + std::to_string(max_nesting) + " deep");
  }
  const bool labelled = !op.is(Opcode::if_) && lexer_.peek().is(TokenKind::label);
  enclosing_.emplace_back(labelled ? lexer_.next().text : "", &op);
  const bool is_pair = op.is(Opcode::if_) || op.is(Opcode::try_catch);
  op.regions.resize(is_pair ? 2 : 1);
  const Names arguments = read_nested_header(op);
  std::optional<std::vector<Type>> results;
  if (lexer_.accept("->")) results = read_types(lexer_);
  op.location = read_location(lexer_, module_, start);

  std::vector<Ending> endings{read_region(op.body(), arguments)};
  if (is_pair) endings.push_back(read_second_region(op));
  enclosing_.pop_back();
  complete_nested(op, endings, std::move(results));
}

// Reads the operands, and gives the names of the first region's arguments.
BodyParser::Names BodyParser::read_nested_header(Op& op) {
  Names names;
  if (op.is(Opcode::if_)) op.operands.push_back(read_operand());
  if (op.is(Opcode::for_)) {
    names.push_back(&lexer_.expect(TokenKind::value, "the loop's index, such as %i"));
    fn_.make_argument(&op, op.body(), TypeKind::i64);
    lexer_.expect("in");
    op.operands.push_back(read_operand());
    lexer_.expect("to");
    op.operands.push_back(read_operand());
  }
  if (is_loop(op.code) && lexer_.accept("carry")) {
    lexer_.expect("(");
    lexer_.list_until(")", [&] {
      names.push_back(&lexer_.expect(TokenKind::value, "a carried value, such as %sum = 0.0"));
      lexer_.expect("=");
      op.operands.push_back(read_operand());
      fn_.make_argument(&op, op.body(), op.operands.back()->type);
    });
  }
  return names;
}

BodyParser::Ending BodyParser::read_second_region(Op& op) {
  Region& region = op.regions[1];
  if (op.is(Opcode::if_)) return lexer_.accept_below("else") ? read_region(region, {}) : Ending{};
  if (lexer_.accept_below("finally")) {
    op.code = Opcode::try_finally;
    return read_region(region, {});
  }
  if (!lexer_.accept_below("catch")) lexer_.expected("`catch` or `finally`");
  Names names;
  lexer_.expect("(");
  names.push_back(&lexer_.expect(TokenKind::value, "a name for the error's code"));
  lexer_.expect(",");
  names.push_back(&lexer_.expect(TokenKind::value, "a name for the error's value"));
  while (lexer_.accept(",")) names.push_back(&lexer_.expect(TokenKind::value, "a name"));
  lexer_.expect(")");
  for (std::size_t k = 0; k < names.size(); ++k) {
    fn_.make_argument(&op, region, k == 1 ? TypeKind::any : TypeKind::i64);
  }
  return read_region(region, names);
}

BodyParser::Ending BodyParser::read_region(Region& region,
                                           std::span<const Token* const> arguments) {
  const std::size_t outer = in_scope_.size();
  for (std::size_t k = 0; k < arguments.size(); ++k) define(*arguments[k], region.arguments[k]);
  lexer_.expect("{");
  lexer_.skip_newlines();
  while (!lexer_.peek().is("}") && !lexer_.peek().is("yield")) read_statement(region.ops);

  Ending ending;
  if (lexer_.peek().is("yield")) {
    ending.yield = &lexer_.next();
    if (region.ends_in_exit()) lexer_.fail(*ending.yield, "a region cannot both exit and `yield`");
    read_operands(region.yields);
    // A yield has no location of its own, but a host may put one on every line.
    if (lexer_.peek().is("at")) read_location(lexer_, module_, *ending.yield);
    end_line();
    if (!lexer_.peek().is("}")) lexer_.expected("`}`, since `yield` ends its region");
  }
  ending.close = &lexer_.next();
  leave_scope(outer);
  return ending;
}

// Checks what a region yields, and gives one that exits its zeros.
void BodyParser::complete(const Op* owner, Region& region, const Ending& ending,
                          const std::vector<Type>& yields) {
  if (ending.yield != nullptr) {
    if (types_of(region.yields) == yields) return;
    lexer_.fail(*ending.yield, describe(*owner) + " needs " + describe(yields) +
                                   " from this region, but it yields " +
                                   describe(types_of(region.yields)));
  }
  if (yields.empty()) return;
  if (!always_exits(region)) {
    lexer_.fail(*ending.close, (owner != nullptr ? "this region must `yield` "
                                                 : "@" + fn_.name + " must `return` ") +
                                   describe(yields) + " before it ends");
  }
  if (!region.ends_in_exit()) {
    region.ops.push_back(fn_.make_op(Opcode::unreachable, region.ops.back()->location));
  }
  for (const Type& type : yields) region.yields.push_back(fn_.zero(type));
}

void BodyParser::complete_nested(Op& op, std::span<const Ending> endings,
                                 std::optional<std::vector<Type>> results) {
  if (is_loop(op.code)) {
    const auto carried = types_of(std::span(op.operands).subspan(op.is(Opcode::for_) ? 2 : 0));
    if (results && *results != carried) {
      throw Error(Fault::invalid_ir, "a loop's results are what it carries: " + describe(carried),
                  module_.position(op.location));
    }
    results = carried;
  }
  const std::size_t yielding = op.is(Opcode::try_finally) ? 1 : endings.size();
  for (std::size_t k = 0; k < yielding && !results; ++k) {
    if (endings[k].yield != nullptr) results = types_of(op.regions[k].yields);
  }
  std::vector<Type> yields = results.value_or(std::vector<Type>{});
  for (const Type& type : yields) fn_.make_result(&op, type);
  if (endings.back().close == nullptr && !yields.empty()) {
    lexer_.fail(*endings.front().close, "an `if` with results needs an `else`");
  }
  if (op.is(Opcode::while_)) yields.insert(yields.begin(), TypeKind::boolean);
  for (std::size_t k = 0; k < endings.size(); ++k) {
    complete(&op, op.regions[k], endings[k], k < yielding ? yields : std::vector<Type>{});
  }
}

}  // namespace adjoin::ir::text
