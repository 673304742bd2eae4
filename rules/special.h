// The math functions that C lacks, or has in a form that a primitive cannot take.
//
// An order or an exponent is a float like any other operand, and is rounded to a whole number.
#pragma once

#include <string_view>

namespace adjoin::rules::special {

double lgamma(double x);  // C's writes a global
double digamma(double x);
double polygamma(double order, double x);
double jn(double order, double x);
double yn(double order, double x);
double ldexp(double x, double exponent);

}  // namespace adjoin::rules::special

namespace adjoin::rules {

// The address of one of those, or of a part of a complex function, or null.
const void* find_special_function(std::string_view name);

}  // namespace adjoin::rules
