// Reads the IR's text form, which docs/ir.md describes.
//
// Any bytes give a module or an Error with Fault::invalid_ir, a line and a column.
#pragma once

#include <string>
#include <string_view>

#include "ir/ir.h"

namespace adjoin::ir {

// Checks only what it must to give each value a type: `verify` the module before using it.
// `source_name` stands for the text in errors, and in the locations of operations with no `at`.
Module parse(std::string_view text, const std::string& source_name,
             const PrimitiveLookup& find_primitive);

// Does not ask whether the layouts that the type names exist.
Type parse_type(std::string_view text);

}  // namespace adjoin::ir
