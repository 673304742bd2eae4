// Which types and layouts make sense.
#pragma once

#include <optional>
#include <string>

#include "ir/ir.h"

namespace adjoin::ir {

// Why no value can have this type, if none can. Its layouts are looked up in `module`, unless that
// is null. The cost is bounded, even for a type that shares its parts to an exponential size.
std::optional<std::string> fault_in(const Type& type, const Module* module);

bool holds_tape(const Type& type);

// Whether elements laid out in row-major or column-major order suit this array type.
bool can_be_dense(const Type& array);

// Throws Error if the layout contradicts itself.
void verify_layout(const Module& module, const Layout& layout);

}  // namespace adjoin::ir
