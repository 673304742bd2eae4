// The typing rule of each operation that has no regions. The parser asks it for the types of an
// operation's results, and the verifier asks whether they are still right.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/ir.h"

namespace adjoin::ir {

// How many more results `.caught` gives: the operands of `raise`.
inline constexpr std::size_t caught_results = 6;

// Whether the operation's result types do not follow from its operands, so that its text has them.
bool states_types(Opcode code);
std::vector<Type> stated_types(const Op& op);

// Ignores `op.results`. Throws Error, at the operation's location, unless its operands and
// attributes suit it. What an exit carries to its target is left to the verifier.
std::vector<Type> infer_results(const Module& module, const Op& op, std::span<const Type> stated);

// The flags that the operation may have, given the type of its first operand.
Flags allowed_flags(const Op& op);

// The operation's name in the text, without its flags.
std::string_view written_name(const Op& op);

// These name things in messages.
std::string describe(const Op& op);
std::string describe(const Value& value);
std::string describe(std::span<const Type> types);

}  // namespace adjoin::ir
