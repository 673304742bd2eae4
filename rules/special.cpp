#include "rules/special.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>
#include <utility>

#include "rules/complex.h"

namespace adjoin::rules {
namespace special {
namespace {

using std::numbers::pi;

constexpr double nan = std::numeric_limits<double>::quiet_NaN();
constexpr int max_polygamma_order = 100;
constexpr int max_bessel_order = 1 << 20;  // C's functions take a step for each

// B(2k) / (2k)!, from k = 1.
constexpr std::array bernoulli{1.0 / 12,          -1.0 / 720,
                               1.0 / 30240,       -1.0 / 1209600,
                               1.0 / 47900160,    -691.0 / 1307674368000,
                               1.0 / 74724249600, -3617.0 / 10670622842880000};

double whole(double x) { return std::floor(x + 0.5); }

// For a positive x: the recurrence, until the asymptotic series is good to the last bit.
double polygamma_of_positive(int n, double x) {
  double sum = 0;
  while (x < 14 + (2 * n)) {
    sum += std::pow(x, -n - 1);
    x += 1;
  }
  double series = 0.5;
  double term = (n + 1) / x;
  for (int k = n + 2; const double coefficient : bernoulli) {
    series += coefficient * term;
    term *= k * (k + 1) / (x * x);
    k += 2;
  }
  sum += series * std::pow(x, -n - 1) + (n == 0 ? -std::log(x) : std::pow(x, -n) / n);
  return (n % 2 == 0 ? -1 : 1) * std::tgamma(n + 1) * sum;
}

// The n-th derivative of cot is a polynomial in cot.
double cot_derivative(int n, double cot) {
  std::array<double, max_polygamma_order + 3> powers{0, 1};
  for (int order = 1; order <= n; ++order) {
    const auto old = powers;
    for (int k = 0; k <= order + 1; ++k) {
      powers[k] = -(k + 1) * old[k + 1] - (k > 0 ? (k - 1) * old[k - 1] : 0);
    }
  }
  double sum = 0;
  for (int k = n + 1; k >= 0; --k) sum = sum * cot + powers[k];
  return sum;
}

}  // namespace

double lgamma(double x) {
  int sign = 0;
  return lgamma_r(x, &sign);
}

double digamma(double x) { return polygamma(0, x); }

double polygamma(double order, double x) {
  if (std::isnan(order) || whole(order) < 0 || whole(order) > max_polygamma_order) return nan;
  const auto n = static_cast<int>(whole(order));
  if (!(x <= 0)) return polygamma_of_positive(n, x);
  const double part = x - std::rint(x);
  if (part == 0) return n % 2 == 1 ? std::numeric_limits<double>::infinity() : nan;
  const double cot = std::abs(part) == 0.5 ? 0 : 1 / std::tan(pi * part);
  return ((n % 2 == 0 ? 1 : -1) * polygamma_of_positive(n, 1 - x)) -
         (std::pow(pi, n + 1) * cot_derivative(n, cot));
}

double jn(double order, double x) {
  return std::abs(order) <= max_bessel_order ? ::jn(static_cast<int>(whole(order)), x) : nan;
}

double yn(double order, double x) {
  return std::abs(order) <= max_bessel_order ? ::yn(static_cast<int>(whole(order)), x) : nan;
}

double ldexp(double x, double exponent) {
  if (std::isnan(exponent)) return nan;
  return std::ldexp(x, static_cast<int>(std::clamp(whole(exponent), -1e4, 1e4)));
}

}  // namespace special

const void* find_special_function(std::string_view name) {
  using Unary = std::pair<std::string_view, double (*)(double)>;
  using Binary = std::pair<std::string_view, double (*)(double, double)>;
  for (const auto& [own, function] :
       {Unary{"lgamma", special::lgamma}, Unary{"digamma", special::digamma}}) {
    if (own == name) return reinterpret_cast<const void*>(function);
  }
  for (const auto& [own, function] :
       {Binary{"polygamma", special::polygamma}, Binary{"jn", special::jn},
        Binary{"yn", special::yn}, Binary{"ldexp", special::ldexp}}) {
    if (own == name) return reinterpret_cast<const void*>(function);
  }
  return reinterpret_cast<const void*>(find_complex_part(name));
}

}  // namespace adjoin::rules
