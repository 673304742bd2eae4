// Reads and writes the parts of the text that name no value: types, literals, strings, locations.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ir/ir.h"
#include "ir/text/lexer.h"

namespace adjoin::ir::text {

Type read_type(Lexer& lexer);
// One or more, separated by commas.
std::vector<Type> read_types(Lexer& lexer);

bool starts_literal(const Token& token);
Value* read_literal(Lexer& lexer, Function& fn);

// Reads `at "file":line:column` if it is there, and otherwise gives the position of `start`.
LocationId read_location(Lexer& lexer, Module& module, const Token& start);

// Text that reads back to the same bits.
std::string literal_text(const Value& constant);
std::string string_text(std::string_view content);

}  // namespace adjoin::ir::text
