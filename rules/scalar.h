// The scalar math functions, and the derivatives of all operations on floats.
#pragma once

#include <array>
#include <span>
#include <string_view>
#include <vector>

#include "ir/builder.h"
#include "ir/primitive.h"
#include "rules/term.h"

namespace adjoin::rules {

struct ScalarRule {
  ir::Primitive primitive;
  // The partial with respect to each argument, given the arguments and y, the result. Null is zero.
  std::array<Partial (*)(const Arguments& x, Term y), 3> partials{};
  std::vector<std::array<double, 3>> points;  // where the partials are checked
};

std::span<const ScalarRule> scalar_rules();

// An ir::PrimitiveLookup over that table.
const ir::Primitive* find_primitive(std::string_view name);

// Whether a derivative can pass from that operand of `op` to its result, both being floats.
bool has_partial(const ir::Op& op, std::size_t operand);

// Emits that partial. Both modes multiply by it.
Partial emit_partial(ir::Builder& builder, const ir::Op& op, std::size_t operand);

}  // namespace adjoin::rules
