// The library: operations that are functions written in the IR, for their operands' types.
//
// The parser makes each use a call, so no pass knows of them, and they are differentiated as any
// code is. docs/rules.md lists them.
#pragma once

#include <span>
#include <string_view>

#include "ir/primitive.h"

namespace adjoin::rules {

// Each is one file's table.
std::span<const ir::Primitive> complex_operations();
std::span<const ir::Primitive> dense_operations();
std::span<const ir::Primitive> indexed_operations();

// Null if there is none.
const ir::Primitive* find_library_operation(std::string_view name);

}  // namespace adjoin::rules
