#include "rules/scalar.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "rules/complex.h"
#include "rules/library/library.h"
#include "rules/special.h"

namespace adjoin::rules {
namespace {

using ir::Cost;
using std::numbers::ln10;
using std::numbers::ln2;

constexpr double two_over_sqrt_pi = 2 * std::numbers::inv_sqrtpi;

Term sqrt(const Term& x) { return Term::call("sqrt", {x}); }
Term exp(const Term& x) { return Term::call("exp", {x}); }
Term sign(const Term& x) { return Term::call("copysign", {1.0, x}); }
Term square(const Term& x) { return x * x; }

// numerator / (a^2 + b^2), without squaring a number that is very large or very small.
Term over_squared_norm(const Term& numerator, const Term& a, const Term& b) {
  const Term norm = Term::call("hypot", {a, b});
  return numerator / norm / norm;
}

// The slope of a Bessel function of either kind.
Term bessel_slope(std::string_view name, const Term& order, const Term& x) {
  return 0.5 * (Term::call(name, {order - 1, x}) - Term::call(name, {order + 1, x}));
}

Term second_wins(const Term& is_better, const Arguments& x) {
  return Term::apply(ir::Opcode::or_, is_better, differs(x[0], x[0]));
}

// C's fmax, made to say which zero it gives.
double larger(double a, double b) {
  if (a != b) return std::fmax(a, b);
  return std::signbit(a) ? b : a;
}

// Each macro is the head of a lambda: over the arguments x, and for a partial, the result y.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define VALUE(formula) [](std::span<const double> x) -> double { return formula; }
#define SLOPE(...)                                                                   \
  []([[maybe_unused]] const Arguments& x, [[maybe_unused]] const Term& y) -> Slope { \
    return {__VA_ARGS__};                                                            \
  }
// NOLINTEND(bugprone-macro-parentheses)

// A second term in SLOPE is its gate. A partial that uses y spares the reverse sweep a call.
// clang-format off
std::vector<ScalarRule> make_rules() {  // NOLINT(*-function-size, *-cognitive-complexity)
  return {
    {{"abs", 1, Cost::instruction, "llvm.fabs", VALUE(std::abs(x[0]))},
     {SLOPE(sign(x[0]), differs(x[0], 0))}, {{-2}, {0.5}}},
    {{"sqrt", 1, Cost::call, "llvm.sqrt", VALUE(std::sqrt(x[0]))},
     {SLOPE(0.5 / y)}, {{1e-3}, {2}, {1e12}}},
    {{"cbrt", 1, Cost::call, "cbrt", VALUE(std::cbrt(x[0]))},
     {SLOPE(1 / (3 * square(y)))}, {{-5}, {0.3}}},
    {{"exp", 1, Cost::call, "exp", VALUE(std::exp(x[0]))},
     {SLOPE(y)}, {{-30}, {0}, {30}}},
    {{"exp2", 1, Cost::call, "exp2", VALUE(std::exp2(x[0]))},
     {SLOPE(ln2 * y)}, {{-3}, {7.5}}},
    {{"expm1", 1, Cost::call, "expm1", VALUE(std::expm1(x[0]))},
     {SLOPE(exp(x[0]))}, {{-3}, {0}, {2}}},
    {{"log", 1, Cost::call, "log", VALUE(std::log(x[0]))},
     {SLOPE(1 / x[0])}, {{1e-3}, {1}, {1e9}}},
    {{"log2", 1, Cost::call, "log2", VALUE(std::log2(x[0]))},
     {SLOPE((1 / ln2) / x[0])}, {{0.2}, {40}}},
    {{"log10", 1, Cost::call, "log10", VALUE(std::log10(x[0]))},
     {SLOPE((1 / ln10) / x[0])}, {{0.2}, {40}}},
    {{"log1p", 1, Cost::call, "log1p", VALUE(std::log1p(x[0]))},
     {SLOPE(1 / (1 + x[0]))}, {{-0.9}, {0}, {12}}},
    {{"sin", 1, Cost::call, "sin", VALUE(std::sin(x[0]))},
     {SLOPE(Term::call("cos", {x[0]}))}, {{-4}, {0}, {1}}},
    {{"cos", 1, Cost::call, "cos", VALUE(std::cos(x[0]))},
     {SLOPE(-Term::call("sin", {x[0]}))}, {{-4}, {1}}},
    {{"tan", 1, Cost::call, "tan", VALUE(std::tan(x[0]))},
     {SLOPE(1 + square(y))}, {{-1.4}, {0}, {3}}},
    {{"asin", 1, Cost::call, "asin", VALUE(std::asin(x[0]))},
     {SLOPE(1 / sqrt((1 - x[0]) * (1 + x[0])))}, {{-0.9}, {0.3}}},
    {{"acos", 1, Cost::call, "acos", VALUE(std::acos(x[0]))},
     {SLOPE(-1 / sqrt((1 - x[0]) * (1 + x[0])))}, {{-0.9}, {0.3}}},
    {{"atan", 1, Cost::call, "atan", VALUE(std::atan(x[0]))},
     {SLOPE(1 / (1 + square(x[0])))}, {{-50}, {0}, {0.7}}},
    {{"sinh", 1, Cost::call, "sinh", VALUE(std::sinh(x[0]))},
     {SLOPE(Term::call("cosh", {x[0]}))}, {{-3}, {0}, {0.7}}},
    {{"cosh", 1, Cost::call, "cosh", VALUE(std::cosh(x[0]))},
     {SLOPE(Term::call("sinh", {x[0]}))}, {{-3}, {0.7}}},
    {{"tanh", 1, Cost::call, "tanh", VALUE(std::tanh(x[0]))},
     {SLOPE(1 - square(y))}, {{-2}, {0}, {0.7}}},
    {{"asinh", 1, Cost::call, "asinh", VALUE(std::asinh(x[0]))},
     {SLOPE(1 / Term::call("hypot", {1.0, x[0]}))}, {{-30}, {0}, {0.7}}},
    {{"acosh", 1, Cost::call, "acosh", VALUE(std::acosh(x[0]))},
     {SLOPE(1 / (sqrt(x[0] - 1) * sqrt(x[0] + 1)))}, {{1.1}, {30}}},
    {{"atanh", 1, Cost::call, "atanh", VALUE(std::atanh(x[0]))},
     {SLOPE(1 / ((1 - x[0]) * (1 + x[0])))}, {{-0.9}, {0.3}}},
    {{"erf", 1, Cost::call, "erf", VALUE(std::erf(x[0]))},
     {SLOPE(two_over_sqrt_pi * exp(-square(x[0])))}, {{-1.5}, {0}, {0.4}}},
    {{"erfc", 1, Cost::call, "erfc", VALUE(std::erfc(x[0]))},
     {SLOPE(-two_over_sqrt_pi * exp(-square(x[0])))}, {{-1.5}, {0}, {4}}},
    {{"exp10", 1, Cost::call, "exp10", VALUE(::exp10(x[0]))},
     {SLOPE(ln10 * y)}, {{-3}, {1.5}}},
    {{"lgamma", 1, Cost::call, "own.lgamma", VALUE(special::lgamma(x[0]))},
     {SLOPE(Term::call("digamma", {x[0]}))}, {{-2.3}, {0.2}, {3}, {50}}},
    {{"tgamma", 1, Cost::call, "tgamma", VALUE(std::tgamma(x[0]))},
     {SLOPE(y * Term::call("digamma", {x[0]}))}, {{-1.5}, {0.2}, {6}}},
    {{"digamma", 1, Cost::call, "own.digamma", VALUE(special::digamma(x[0]))},
     {SLOPE(Term::call("polygamma", {1.0, x[0]}))}, {{-2.3}, {0.2}, {50}}},
    {{"polygamma", 2, Cost::call, "own.polygamma", VALUE(special::polygamma(x[0], x[1]))},
     {nullptr, SLOPE(Term::call("polygamma", {x[0] + 1, x[1]}))}, {{1, 0.7}, {2, -1.4}, {5, 30}}},
    {{"j0", 1, Cost::call, "j0", VALUE(::j0(x[0]))},
     {SLOPE(-Term::call("j1", {x[0]}))}, {{-2}, {0.5}, {9}}},
    {{"j1", 1, Cost::call, "j1", VALUE(::j1(x[0]))},
     {SLOPE(0.5 * (Term::call("j0", {x[0]}) - Term::call("jn", {2.0, x[0]})))}, {{-3}, {0}, {9}}},
    {{"jn", 2, Cost::call, "own.jn", VALUE(special::jn(x[0], x[1]))},
     {nullptr, SLOPE(bessel_slope("jn", x[0], x[1]))}, {{0, 1.5}, {3, -2}, {-2, 7}}},
    {{"y0", 1, Cost::call, "y0", VALUE(::y0(x[0]))},
     {SLOPE(-Term::call("y1", {x[0]}))}, {{0.5}, {9}}},
    {{"y1", 1, Cost::call, "y1", VALUE(::y1(x[0]))},
     {SLOPE(Term::call("y0", {x[0]}) - y / x[0])}, {{0.5}, {9}}},
    {{"yn", 2, Cost::call, "own.yn", VALUE(special::yn(x[0], x[1]))},
     {nullptr, SLOPE(bessel_slope("yn", x[0], x[1]))}, {{0, 1.5}, {3, 2}, {-2, 7}}},
    {{"round", 1, Cost::instruction, "llvm.round", VALUE(std::round(x[0]))}, {}, {{-2.3}, {0.7}}},
    {{"logb", 1, Cost::call, "logb", VALUE(std::logb(x[0]))}, {}, {{-2.3}, {0.7}}},
    {{"floor", 1, Cost::instruction, "llvm.floor", VALUE(std::floor(x[0]))}, {}, {{-2.3}, {0.7}}},
    {{"ceil", 1, Cost::instruction, "llvm.ceil", VALUE(std::ceil(x[0]))}, {}, {{-2.3}, {0.7}}},
    {{"trunc", 1, Cost::instruction, "llvm.trunc", VALUE(std::trunc(x[0]))}, {}, {{-2.3}, {0.7}}},
    {{"rint", 1, Cost::instruction, "llvm.rint", VALUE(std::rint(x[0]))}, {}, {{-2.3}, {0.7}}},
    // x^0 is constant in x, and 0^p in p, although the formulas give NaN there.
    {{"pow", 2, Cost::call, "pow", VALUE(std::pow(x[0], x[1]))},
     {SLOPE(x[1] * Term::call("pow", {x[0], x[1] - 1}), is_nonzero(x[1])),
      SLOPE(y * Term::call("log", {x[0]}), differs(x[0], 0))},
     {{0.7, 1.9}, {3, -2}, {2, 0}}},
    {{"atan2", 2, Cost::call, "atan2", VALUE(std::atan2(x[0], x[1]))},
     {SLOPE(over_squared_norm(x[1], x[0], x[1])), SLOPE(over_squared_norm(-x[0], x[0], x[1]))},
     {{1, 2}, {0.5, -3}, {-2, 0}}},
    // Flat at the origin, as abs is.
    {{"hypot", 2, Cost::call, "hypot", VALUE(std::hypot(x[0], x[1]))},
     {SLOPE(x[0] / y, differs(y, 0)), SLOPE(x[1] / y, differs(y, 0))}, {{3, -4}, {0, 2}}},
    // The quotient comes from y, because x[0] / x[1] may round across a whole number.
    {{"fmod", 2, Cost::call, "fmod", VALUE(std::fmod(x[0], x[1]))},
     {SLOPE(Term(1)), SLOPE(Term::call("rint", {(y - x[0]) / x[1]}))}, {{5.3, 2}, {-7, 1.5}}},
    {{"remainder", 2, Cost::call, "remainder", VALUE(std::remainder(x[0], x[1]))},
     {SLOPE(Term(1)), SLOPE(Term::call("rint", {(y - x[0]) / x[1]}))}, {{5.3, 2}, {-7, 1.5}}},
    {{"fdim", 2, Cost::call, "fdim", VALUE(std::fdim(x[0], x[1]))},
     {SLOPE(1, x[0] > x[1]), SLOPE(-1, x[0] > x[1])}, {{3, -1}, {-1, 3}}},
    // The first operand wins a tie, and a number wins against NaN.
    {{"fmax", 2, Cost::instruction, "llvm.maximumnum", VALUE(larger(x[0], x[1]))},
     {SLOPE(1, !second_wins(x[1] > x[0], x)), SLOPE(1, second_wins(x[1] > x[0], x))},
     {{3, -1}, {-1, 3}}},
    {{"fmin", 2, Cost::instruction, "llvm.minimumnum", VALUE(-larger(-x[0], -x[1]))},
     {SLOPE(1, !second_wins(x[1] < x[0], x)), SLOPE(1, second_wins(x[1] < x[0], x))},
     {{3, -1}, {-1, 3}}},
    {{"ldexp", 2, Cost::call, "own.ldexp", VALUE(special::ldexp(x[0], x[1]))},
     {SLOPE(Term::call("ldexp", {1.0, x[1]}))}, {{0.7, 5}, {-3, -2}}},
    {{"copysign", 2, Cost::instruction, "llvm.copysign", VALUE(std::copysign(x[0], x[1]))},
     {SLOPE(sign(x[0]) * sign(x[1]), differs(x[0], 0))}, {{2, -1}, {-2, -1}, {-0.5, 3}}},
    {{"fma", 3, Cost::instruction, "llvm.fma", VALUE(std::fma(x[0], x[1], x[2]))},
     {SLOPE(x[1]), SLOPE(x[0]), SLOPE(Term(1))}, {{2, -3, 0.5}}},
  };
}
// clang-format on

const ScalarRule* find_rule(std::string_view name) {
  const auto rules = scalar_rules();
  const auto found =
      std::ranges::find(rules, name, [](const ScalarRule& rule) { return rule.primitive.name; });
  return found == rules.end() ? nullptr : &*found;
}

}  // namespace

std::span<const ScalarRule> scalar_rules() {
  // Never destroyed: a host's threads may still compile while the process exits.
  static const auto* const rules = [] {
    auto* all = new std::vector<ScalarRule>(make_rules());
    std::ranges::copy(complex_part_rules(), std::back_inserter(*all));
    return all;
  }();
  return *rules;
}

const ScalarRule& rule_of(const ir::Primitive& primitive) { return *find_rule(primitive.name); }

const ir::Primitive* find_primitive(std::string_view name) {
  const ScalarRule* rule = find_rule(name);
  return rule == nullptr ? find_library_operation(name) : &rule->primitive;
}

}  // namespace adjoin::rules
