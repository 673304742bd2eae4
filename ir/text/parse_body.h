// Reads the operations and regions of one function.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "ir/cfg/blocks.h"
#include "ir/ir.h"
#include "ir/text/lexer.h"

namespace adjoin::ir::text {

class BodyParser {
 public:
  // `fn` has its parameters, and zeros of its result types as its yields.
  // `size` is that of the module so far: see max_program_size.
  BodyParser(Lexer& lexer, Module& module, Function& fn, const PrimitiveLookup& find_primitive,
             std::int64_t& size)
      : lexer_(lexer), module_(module), fn_(fn), find_primitive_(find_primitive), size_(size) {}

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

  // What the first scan learns of a basic block.
  struct Outline {
    const Token* label = nullptr;
    Names parameters;
    const Token* handler = nullptr;
    Names targets;
    std::size_t start = 0;  // the place of its first operation
    bool is_handler = false;
    bool dominates = false;  // the block being read
  };

  void count(const Token& at, std::int64_t more);
  void leave_scope(std::size_t outer);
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
  void read_cell(Op& op);
  void read_target(Op& op);

  void read_nested(Op& op, const Token& start);
  Names read_nested_header(Op& op);
  Ending read_second_region(Op& op);
  Ending read_region(Region& region, std::span<const Token* const> arguments);
  void complete(const Op* owner, Region& region, const Ending& ending,
                const std::vector<Type>& yields);
  void complete_nested(Op& op, std::span<const Ending> endings,
                       std::optional<std::vector<Type>> results);

  // parse_library.cpp
  void read_library_use(Op& op, const Token& word, const Token& start);
  const Function& instantiate(const LibraryUse& use, const std::string& source);

  // parse_blocks.cpp
  void read_blocks(std::span<const Token* const> parameters);
  void scan_block();
  [[nodiscard]] std::size_t find_block(const Token& label) const;
  std::size_t link_handler(std::size_t block);
  void read_block(std::size_t number);
  cfg::Edge read_edge();
  void raise_from_handler(Op& op, const Token& label);

  Lexer& lexer_;
  Module& module_;
  Function& fn_;
  const PrimitiveLookup& find_primitive_;
  std::int64_t& size_;

  std::unordered_map<std::string_view, Definition> definitions_;
  std::vector<Definition*> in_scope_;
  std::vector<std::pair<std::string_view, Op*>> enclosing_;  // with their labels, if any

  std::vector<cfg::Block> blocks_;
  std::vector<Outline> outlines_;
  std::unordered_map<std::string_view, std::size_t> block_numbers_;
};

}  // namespace adjoin::ir::text
