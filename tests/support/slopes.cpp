// The derivatives of the math functions, in closed forms written apart from those in rules/.
#include "tests/support/slopes.h"

#include <array>
#include <cmath>
#include <complex>
#include <numbers>
#include <stdexcept>
#include <string>
#include <string_view>

namespace adjoin::testing {
namespace {

double signum(double x) { return x == 0 ? 0 : std::copysign(1.0, x); }
double gaussian(double x) { return std::exp(-x * x) / std::sqrt(std::numbers::pi); }

// The n-th derivative of digamma, from the sum that defines it and an integral for its tail.
double polygamma(int n, double x) {
  constexpr int terms = 2000;
  double sum = 0;
  for (int k = terms - 1; k >= 0; --k) sum += std::pow(x + k, -n - 1);
  const double end = x + terms - 0.5;
  sum += (n == 0 ? -std::log(end) : std::pow(end, -n) / n) - ((n + 1) * std::pow(end, -n - 2) / 24);
  return std::pow(-1, n + 1) * std::tgamma(n + 1) * sum;
}

double bessel_slope(double (*function)(int, double), double order, double x) {
  const auto n = static_cast<int>(order);
  return (n * function(n, x) / x) - function(n + 1, x);
}

std::complex<double> complex_slope(std::string_view name, std::complex<double> z) {
  if (name == "csqrt") return std::pow(z, -0.5) / 2.0;
  if (name == "ctanh") return std::pow(std::cosh(z), -2);
  if (name == "casinh") return 1.0 / std::cosh(std::asinh(z));
  if (name == "cacos") return -1.0 / std::sin(std::acos(z));
  if (name == "catanh") return std::pow(std::cosh(std::atanh(z)), 2);
  throw std::logic_error("tests/support/slopes.cpp needs the derivative of " + std::string(name));
}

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
  if (name == "exp10") return std::pow(10, x) * std::log(10);
  if (name == "lgamma") return polygamma(0, x);
  if (name == "tgamma") return std::tgamma(x) * polygamma(0, x);
  if (name == "digamma") return polygamma(1, x);
  if (name == "j0") return jn(-1, x);
  if (name == "j1") return x == 0 ? 0.5 : bessel_slope(jn, 1, x);
  if (name == "y0" || name == "y1") return bessel_slope(yn, name == "y0" ? 0 : 1, x);
  if (name == "round" || name == "logb") return 0;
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
  if (name == "remainder") return {1, -std::nearbyint(a / b)};
  if (name == "fdim") return a > b ? std::array{1.0, -1.0} : std::array{0.0, 0.0};
  if (name == "fmax" || name == "fmin") {
    const bool is_first = (name == "fmax" ? std::fmax(a, b) : std::fmin(a, b)) == a;
    return {is_first ? 1.0 : 0.0, is_first ? 0.0 : 1.0};
  }
  if (name == "ldexp") return {std::exp2(std::round(b)), 0};
  if (name == "polygamma") return {0, polygamma(static_cast<int>(a) + 1, b)};
  if (name == "jn" || name == "yn") return {0, bessel_slope(name == "jn" ? jn : yn, a, b)};
  if (name.ends_with("_re") || name.ends_with("_im")) {
    const std::complex<double> along = complex_slope(name.substr(0, name.size() - 3), {a, b});
    const std::complex<double> up = along * std::complex<double>(0, 1);
    if (name.ends_with("_re")) return {along.real(), up.real()};
    return {along.imag(), up.imag()};
  }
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
