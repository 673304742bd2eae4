// The scalar math functions: one row each, which the parser, the code generator, both modes of
// differentiation and the rule checker all read.
#pragma once

#include <array>
#include <span>
#include <string_view>
#include <vector>

#include "ir/primitive.h"
#include "rules/term.h"

namespace adjoin::rules {

struct ScalarRule {
  ir::Primitive primitive;
  // The partial with respect to each argument, given the arguments and y, the result. Null is zero.
  std::array<Slope (*)(const Arguments& x, const Term& y), 3> partials{};
  std::vector<std::array<double, 3>> points;  // where the partials are checked
};

std::span<const ScalarRule> scalar_rules();

const ScalarRule& rule_of(const ir::Primitive& primitive);

// An ir::PrimitiveLookup over the table and the library.
const ir::Primitive* find_primitive(std::string_view name);

}  // namespace adjoin::rules
