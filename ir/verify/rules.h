// The parameters and results that the functions of a custom rule must have (docs/custom-rules.md).
#pragma once

#include "ir/ir.h"

namespace adjoin::ir {

// Whether a value holds floats itself, and whether it holds references that can reach some.
bool holds_floats(const Type& type);
bool needs_shadow(const Module& module, const Type& type);

// The types that the rule's `augmented` function gives after the results and their shadows.
std::vector<Type> residuals_of(const Module& module, const Rule& rule);

// Throws Error, at the rule, if one is incomplete or does not fit its function.
void verify_rules(const Module& module);

}  // namespace adjoin::ir
