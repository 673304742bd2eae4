// The derivatives of the math functions, in closed forms written apart from those in rules/.
#include "tests/support/slopes.h"

#include <array>
#include <cmath>
#include <numbers>
#include <stdexcept>
#include <string>
#include <string_view>

namespace adjoin::testing {
namespace {

double signum(double x) { return x == 0 ? 0 : std::copysign(1.0, x); }
double gaussian(double x) { return std::exp(-x * x) / std::sqrt(std::numbers::pi); }

double unary_slope(std::string_view name, double x) {
  if (name == "abs") return signum(x);
  if (name == "sqrt") return std::pow(x, -0.5) / 2;
  if (name == "cbrt") return std::pow(std::abs(x), -2.0 / 3) / 3;
  if (name == "exp" || name == "expm1") return std::exp(x);
  if (name == "exp2") return std::pow(2, x) * std::log(2);
  if (name == "log") return std::pow(x, -1);
  if (name == "log2") return std::numbers::log2e / x;
  if (name == "log10") return std::numbers::log10e / x;
  if (name == "log1p") return std::pow(x + 1, -1);
  if (name == "sin") return std::cos(x);
  if (name == "cos") return std::sin(-x);
  if (name == "tan") return std::pow(std::cos(x), -2);
  if (name == "asin") return 1 / std::cos(std::asin(x));
  if (name == "acos") return -1 / std::sin(std::acos(x));
  if (name == "atan") return std::pow(std::hypot(x, 1), -2);
  if (name == "sinh") return std::cosh(x);
  if (name == "cosh") return std::sinh(x);
  if (name == "tanh") return std::pow(std::cosh(x), -2);
  if (name == "asinh") return 1 / std::cosh(std::asinh(x));
  if (name == "acosh") return 1 / std::sinh(std::acosh(x));
  if (name == "atanh") return std::pow(std::cosh(std::atanh(x)), 2);
  if (name == "erf") return 2 * gaussian(x);
  if (name == "erfc") return -2 * gaussian(x);
  if (name == "floor" || name == "ceil" || name == "trunc" || name == "rint") return 0;
  throw std::logic_error("tests/support/slopes.cpp needs the derivative of " + std::string(name));
}

std::array<double, 2> binary_slopes(std::string_view name, double a, double b) {
  const double squares = (a * a) + (b * b);
  if (name == "pow") {
    return {b == 0 ? 0 : b * std::pow(a, b - 1), a == 0 ? 0 : std::log(a) * std::pow(a, b)};
  }
  if (name == "atan2") return {b / squares, -a / squares};
  if (name == "hypot" && squares == 0) return {0, 0};
  if (name == "hypot") return {a / std::sqrt(squares), b / std::sqrt(squares)};
  if (name == "fmod") return {1, -std::trunc(a / b)};
  if (name == "copysign") return {std::signbit(b) ? -signum(a) : signum(a), 0};
  throw std::logic_error("tests/support/slopes.cpp needs the partials of " + std::string(name));
}

}  // namespace

double slope(const ir::Primitive& primitive, std::span<const double> x, std::size_t which) {
  if (primitive.name == "fma") return which == 2 ? 1 : x[1 - which];
  if (x.size() == 1) return unary_slope(primitive.name, x[0]);
  return binary_slopes(primitive.name, x[0], x[1])[which];
}

}  // namespace adjoin::testing
