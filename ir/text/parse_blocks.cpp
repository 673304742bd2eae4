// Reads a function's body that is written as basic blocks.
//
// An operation's types come from its operands, which may be defined further down the text. So a
// first scan finds the blocks and their edges, and each block is then read after its dominators,
// with only their values in scope. That is also what checks dominance.
#include <algorithm>
#include <string>

#include "ir/cfg/dominators.h"
#include "ir/text/literals.h"
#include "ir/text/parse_body.h"
#include "ir/verify/typing.h"

namespace adjoin::ir::text {
namespace {

bool starts_edges(const Token& token) { return token.is("jump") || token.is("branch"); }

}  // namespace

void BodyParser::read_blocks(std::span<const Token* const> parameters) {
  for (std::size_t k = 0; k < parameters.size(); ++k) define(*parameters[k], fn_.body.arguments[k]);
  while (!lexer_.peek().is("}")) scan_block();
  if (!blocks_.front().code.arguments.empty()) {
    lexer_.fail(*outlines_.front().label, "the first block takes no parameters");
  }

  // Node 2k is where block k has its parameters, and 2k + 1 where it has run. A handler starts from
  // the first, since any operation may be the one that fails.
  std::vector<cfg::NodeIds> successors(2 * blocks_.size());
  for (std::size_t k = 0; k < blocks_.size(); ++k) {
    successors[2 * k].push_back((2 * k) + 1);
    if (outlines_[k].handler != nullptr) successors[2 * k].push_back(2 * link_handler(k));
    for (const Token* label : outlines_[k].targets) {
      successors[(2 * k) + 1].push_back(2 * find_block(*label));
    }
  }
  const cfg::Dominators dominators(successors);
  std::vector<std::pair<cfg::NodeId, std::size_t>> open;  // with how much was in scope before each
  for (const cfg::NodeId node : dominators.preorder()) {
    for (; !open.empty() && open.back().first != dominators.parent(node); open.pop_back()) {
      leave_scope(open.back().second);
      outlines_[open.back().first / 2].dominates = open.back().first % 2 == 1;
    }
    open.emplace_back(node, in_scope_.size());
    Outline& outline = outlines_[node / 2];
    outline.dominates = true;
    if (node % 2 == 1) read_block(node / 2);
    for (std::size_t k = 0; node % 2 == 0 && k < outline.parameters.size(); ++k) {
      define(*outline.parameters[k], blocks_[node / 2].code.arguments[k]);
    }
  }
  cfg::restructure(fn_, std::move(blocks_));
}

// Reads a block's header, and skips its operations.
void BodyParser::scan_block() {
  const Token& label = lexer_.expect(TokenKind::label, "a block's label");
  if (!block_numbers_.emplace(label.text, blocks_.size()).second) {
    lexer_.fail(label, "there is already a block " + std::string(label.text));
  }
  Outline& outline = outlines_.emplace_back(Outline{.label = &label});
  cfg::Block& block = blocks_.emplace_back();
  if (lexer_.accept("(")) {
    lexer_.list_until(")", [&] {
      outline.parameters.push_back(&lexer_.expect(TokenKind::value, "a parameter, such as %x"));
      lexer_.expect(":");
      fn_.make_argument(nullptr, block.code, read_type(lexer_));
    });
  }
  if (lexer_.accept("catch")) outline.handler = &lexer_.expect(TokenKind::label, "a handler");
  lexer_.expect(":");
  lexer_.skip_newlines();
  outline.start = lexer_.place();

  bool starts_line = true;
  bool lists_edges = false;
  for (int depth = 0;;) {
    const Token& token = lexer_.peek();
    if (depth == 0 && (token.is("}") || (starts_line && token.is(TokenKind::label)))) return;
    depth += token.is("{") ? 1 : token.is("}") ? -1 : 0;
    lists_edges = lists_edges || (depth == 0 && starts_line && starts_edges(token));
    if (lists_edges && token.is(TokenKind::label)) outline.targets.push_back(&token);
    starts_line = lexer_.next().is(TokenKind::newline);
  }
}

std::size_t BodyParser::find_block(const Token& label) const {
  const auto found = block_numbers_.find(label.text);
  if (found == block_numbers_.end())
    lexer_.fail(label, "there is no block " + std::string(label.text));
  return found->second;
}

std::size_t BodyParser::link_handler(std::size_t block) {
  const Token& label = *outlines_[block].handler;
  const std::size_t handler = find_block(label);
  const std::vector<Type> types = types_of(blocks_[handler].code.arguments);
  std::vector<Type> wanted(types.size() == caught_results ? caught_results : 2, TypeKind::i64);
  wanted[1] = TypeKind::any;
  if (handler == 0 || (!types.empty() && types != wanted)) {
    lexer_.fail(label, "a handler is not the first block, and takes an i64 and an any, or nothing");
  }
  outlines_[handler].is_handler = true;
  blocks_[block].handler = handler;
  return handler;
}

void BodyParser::read_block(std::size_t number) {
  cfg::Block& block = blocks_[number];
  const Token& label = *outlines_[number].label;
  lexer_.seek(outlines_[number].start);
  const auto at_end = [&] { return lexer_.peek().is("}") || lexer_.peek().is(TokenKind::label); };
  while (!at_end() && (!starts_edges(lexer_.peek()) || block.code.ends_in_exit())) {
    read_statement(block.code.ops);
  }
  if (block.code.ends_in_exit()) {
    block.location = block.code.ops.back()->location;
    return;
  }
  if (at_end()) {
    lexer_.fail(label, std::string(label.text) + " must end in `jump`, `branch` or an exit");
  }
  const Token& word = lexer_.next();
  if (word.is("branch")) {
    block.condition = read_operand();
    if (!block.condition->type.is(TypeKind::boolean)) {
      lexer_.fail(word, "`branch` needs a bool, not " + block.condition->type.text());
    }
    lexer_.expect(",");
    block.edges.push_back(read_edge());
    lexer_.expect(",");
  }
  block.edges.push_back(read_edge());
  block.location = read_location(lexer_, module_, word);
  end_line();
  if (!at_end()) lexer_.expected("a label or `}`, since " + word.quoted() + " ends its block");
}

cfg::Edge BodyParser::read_edge() {
  const Token& label = lexer_.expect(TokenKind::label, "a block's label");
  cfg::Edge edge{.target = find_block(label)};
  if (lexer_.accept("(")) lexer_.list_until(")", [&] { edge.arguments.push_back(read_operand()); });
  if (outlines_[edge.target].is_handler) {
    lexer_.fail(label, std::string(label.text) + " is a handler, so only a failure leads to it");
  }
  const std::vector<Type> wanted = types_of(blocks_[edge.target].code.arguments);
  if (types_of(edge.arguments) != wanted) {
    lexer_.fail(label, std::string(label.text) + " takes " + describe(wanted) + ", but is given " +
                           describe(types_of(edge.arguments)));
  }
  return edge;
}

// A handler that several blocks share cannot lie inside the `catch` of each. So it takes the whole
// error as parameters, and `rethrow` raises that.
void BodyParser::raise_from_handler(Op& op, const Token& label) {
  const std::size_t handler = find_block(label);
  if (!outlines_[handler].is_handler || !outlines_[handler].dominates) {
    lexer_.fail(label, "`rethrow` must name a handler that every path to it goes through");
  }
  Region& code = blocks_[handler].code;
  while (code.arguments.size() < caught_results) {
    fn_.make_argument(nullptr, code, code.arguments.size() == 1 ? TypeKind::any : TypeKind::i64);
  }
  op.code = Opcode::raise;
  op.operands = code.arguments;
  std::swap(op.operands[0], op.operands[1]);
}

}  // namespace adjoin::ir::text
