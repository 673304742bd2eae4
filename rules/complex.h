// The real and imaginary parts of five complex functions, as primitives of two floats.
//
// Formulas for these in real arithmetic branch on signs and zeros, where the derivative of the
// formula is not that of the function. So the values are C's, and the partials follow from the
// complex derivative by the Cauchy-Riemann equations. rules/library/complex.cpp builds on them.
#pragma once

#include <string_view>
#include <vector>

#include "rules/scalar.h"

namespace adjoin::rules {

std::vector<ScalarRule> complex_part_rules();

using ComplexPart = double (*)(double real, double imaginary);

// By its primitive's name, or null.
ComplexPart find_complex_part(std::string_view name);

}  // namespace adjoin::rules
