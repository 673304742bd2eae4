#include "rules/complex.h"

#include <array>
#include <complex>
#include <string>

namespace adjoin::rules {
namespace {

using Number = std::complex<double>;

struct Complex {
  Term re;
  Term im;
};

Complex operator*(const Complex& x, const Complex& y) {
  return {(x.re * y.re) - (x.im * y.im), (x.re * y.im) + (x.im * y.re)};
}

Complex over(double numerator, const Complex& z) {
  const Term norm = Term::call("hypot", {z.re, z.im});
  return {numerator * z.re / norm / norm, -numerator * z.im / norm / norm};
}

Complex call(const std::string& name, const Complex& z) {
  return {Term::call(name + "_re", {z.re, z.im}), Term::call(name + "_im", {z.re, z.im})};
}

Complex root(const Complex& z) { return call("csqrt", z); }

struct ComplexFunction {
  std::array<std::string_view, 2> lowerings;  // of each part
  Number (*value)(const Number&);
  Complex (*derivative)(const Complex&);
};

// A product of two roots has its cuts where the function has, and keeps the sign of a zero.
// clang-format off
constexpr std::array<ComplexFunction, 5> functions{{
    {{"own.csqrt_re", "own.csqrt_im"}, [](const Number& z) { return std::sqrt(z); },
     [](const Complex& z) { return over(0.5, root(z)); }},
    {{"own.ctanh_re", "own.ctanh_im"}, [](const Number& z) { return std::tanh(z); },
     [](const Complex& z) {
       const Complex y = call("ctanh", z);
       return Complex{1 - y.re, -y.im} * Complex{1 + y.re, y.im};
     }},
    {{"own.casinh_re", "own.casinh_im"}, [](const Number& z) { return std::asinh(z); },
     [](const Complex& z) { return over(1, root({1 - z.im, z.re}) * root({1 + z.im, -z.re})); }},
    {{"own.cacos_re", "own.cacos_im"}, [](const Number& z) { return std::acos(z); },
     [](const Complex& z) { return over(-1, root({1 - z.re, -z.im}) * root({1 + z.re, z.im})); }},
    {{"own.catanh_re", "own.catanh_im"}, [](const Number& z) { return std::atanh(z); },
     [](const Complex& z) { return over(1, Complex{1 - z.re, -z.im} * Complex{1 + z.re, z.im}); }},
}};
// clang-format on

// Part `row` is the real or the imaginary one of function `row / 2`.
template <std::size_t row>
struct Part {
  static constexpr const ComplexFunction& function = functions[row / 2];
  static constexpr bool is_real = row % 2 == 0;
  static constexpr std::string_view lowering = function.lowerings[row % 2];
  static constexpr std::string_view name = lowering.substr(lowering.find('.') + 1);

  static double value(double re, double im) {
    const Number y = function.value({re, im});
    return is_real ? y.real() : y.imag();
  }

  template <bool by_real>
  static Slope partial(const Arguments& x, const Term& /*y*/) {
    const Complex slope = function.derivative({x[0], x[1]});
    if (is_real == by_real) return slope.re;
    return is_real ? -slope.im : slope.im;
  }

  static ScalarRule rule() {
    const auto evaluate = [](std::span<const double> x) { return value(x[0], x[1]); };
    return {{name, 2, ir::Cost::call, lowering, evaluate},
            {partial<true>, partial<false>},
            {{0.3, 0.4}, {-1.7, 0.6}, {-0.5, -1.3}}};
  }
};

template <class Visit>
void for_each_part(const Visit& visit) {
  [&]<std::size_t... rows>(std::index_sequence<rows...>) {
    (visit(Part<rows>()), ...);
  }(std::make_index_sequence<2 * functions.size()>());
}

}  // namespace

std::vector<ScalarRule> complex_part_rules() {
  std::vector<ScalarRule> rules;
  for_each_part([&](auto part) { rules.push_back(part.rule()); });
  return rules;
}

ComplexPart find_complex_part(std::string_view name) {
  ComplexPart found = nullptr;
  for_each_part([&](auto part) { found = part.name == name ? part.value : found; });
  return found;
}

}  // namespace adjoin::rules
