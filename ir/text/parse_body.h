// Reads the operations and regions of one function.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "ir/ir.h"
#include "ir/text/lexer.h"

namespace adjoin::ir::text {

class BodyParser {
 public:
  // `fn` has its parameters, and zeros of its result types as its yields.
  BodyParser(Lexer& lexer, Module& module, Function& fn, const PrimitiveLookup& find_primitive)
      : lexer_(lexer), module_(module), fn_(fn), find_primitive_(find_primitive) {}

  // Reads from `{` to `}`.
  void read_function(std::span<const Token* const> parameters);

 private:
  using Names = std::vector<const Token*>;

  struct Definition {
    Value* value = nullptr;
    int line = 0;
    bool visible = true;
  };

  // How the text of a region ended.
  struct Ending {
    const Token* yield = nullptr;  // null if it has none
    const Token* close = nullptr;
  };

  void define(const Token& name, Value* value);
  [[nodiscard]] bool at_operand() const;
  Value* read_operand();
  void read_operands(Values& operands);
  void end_line();

  void read_statement(std::vector<Op*>& ops);
  Op* read_opcode();
  void read_plain(Op& op, const Token& start);
  void read_attributes(Op& op);
  void read_indexed(Op& op);
  Op* read_target();

  void read_nested(Op& op, const Token& start);
  Names read_nested_header(Op& op);
  Ending read_second_region(Op& op);
  Ending read_region(Region& region, std::span<const Token* const> arguments);
  void complete(const Op* owner, Region& region, const Ending& ending,
                const std::vector<Type>& yields);
  void complete_nested(Op& op, std::span<const Ending> endings,
                       std::optional<std::vector<Type>> results);

  Lexer& lexer_;
  Module& module_;
  Function& fn_;
  const PrimitiveLookup& find_primitive_;

  std::unordered_map<std::string_view, Definition> definitions_;
  std::vector<Definition*> in_scope_;
  std::vector<std::pair<std::string_view, Op*>> enclosing_;  // with their labels, if any
};

}  // namespace adjoin::ir::text
