// The values of the library's operations, what they do at edges, and how they refuse bad uses.
#include <doctest/doctest.h>

#include <cmath>
#include <complex>
#include <limits>
#include <map>
#include <numbers>

#include "rules/special.h"
#include "tests/support/modules.h"
#include "tests/support/prepared.h"
#include "tests/support/rule_table.h"

namespace adjoin::testing {
namespace {

using ad::Mode;
using doctest::Approx;
using Complex = std::complex<double>;

constexpr double inf = std::numeric_limits<double>::infinity();
constexpr double nan = std::numeric_limits<double>::quiet_NaN();

RuleOperand vector(const std::string& name, const Numbers& numbers) {
  return {name, {std::ssize(numbers)}, false, numbers};
}

RuleOperand integers(const std::string& name, const Numbers& numbers) {
  return {name, {std::ssize(numbers)}, true, numbers};
}

// Reverse mode, with a seed of 1 for %y. An operand with no shadow is constant.
RuleState pull_back(const std::string& body, const std::vector<RuleOperand>& operands,
                    std::vector<Numbers> shadows = {}) {
  shadows.resize(operands.size());
  RuleState state{.shadows = shadows, .results = {0}, .result_shadows = {1}};
  for (const RuleOperand& each : operands) state.primals.push_back(each.numbers);
  interpreted(RuleCase{"", body, operands}.text(), "f", operands)(Mode::reverse, state);
  return state;
}

// The value, and the gradient of its real part.
std::pair<Complex, Complex> complex_call(const std::string& operation, Complex z, Complex w = {}) {
  Prepared thunk("func @f(%z: c128, %w: c128) -> c128 {\n%y = " + operation + "\nreturn %y\n}\n",
                 signature(Mode::reverse, "ac:a"));
  const Numbers y = thunk({z.real(), z.imag(), w.real(), w.imag(), 1, 0});
  return {{y[0], y[1]}, {y[2], y[3]}};
}

TEST_CASE("complex functions give C's values, on both sides of their cuts") {
  using Function = Complex (*)(const Complex&);
  const std::map<std::string, Function> functions{
      {"cexp", std::exp},     {"clog", std::log},     {"csqrt", std::sqrt},   {"csin", std::sin},
      {"ccos", std::cos},     {"ctan", std::tan},     {"csinh", std::sinh},   {"ccosh", std::cosh},
      {"ctanh", std::tanh},   {"casin", std::asin},   {"cacos", std::acos},   {"catan", std::atan},
      {"casinh", std::asinh}, {"cacosh", std::acosh}, {"catanh", std::atanh}, {"conj", std::conj}};
  for (const auto& [name, function] : functions) {
    for (const Complex z : {Complex(0.3, -0.8), Complex(-2, 0.0), Complex(-2, -0.0),
                            Complex(0.0, 2), Complex(-0.0, 2)}) {
      INFO(name, " at ", z.real(), " ", z.imag());
      CHECK(std::abs(complex_call(name + " %z", z).first - function(z)) < 1e-14);
    }
  }
  const Complex z(0.3, -0.8);
  const Complex w(-1.5, 0.4);
  const std::map<std::string, Complex> binary{
      {"cadd", z + w}, {"csub", z - w}, {"cmul", z * w}, {"cdiv", z / w}, {"cpow", std::pow(z, w)}};
  for (const auto& [name, wanted] : binary) {
    CHECK_MESSAGE(std::abs(complex_call(name + " %z, %w", z, w).first - wanted) < 1e-14, name);
  }
}

TEST_CASE("a complex gradient is the seed times the conjugate of the derivative") {
  CHECK(complex_call("cmul %z, %z", {1, 2}).second == Complex(2, -4));
  CHECK(complex_call("cdiv %z, %w", {1e300, 1e300}, {1e300, 1e300}).first == Complex(1, 0));
  CHECK(complex_call("cexp %z", {1000, 0}).first == Complex(inf, 0));
  CHECK(complex_call("cpow %z, %w", 0, 0) == std::pair(Complex(1), Complex(0)));
  CHECK(complex_call("cpow %z, %w", 0, 1) == std::pair(Complex(0), Complex(1)));
  CHECK(complex_call("cpow %z, %w", 0, 2.5) == std::pair(Complex(0), Complex(0)));
}

TEST_CASE("digamma and its derivatives have their known values") {
  using rules::special::polygamma;
  using std::numbers::egamma;
  using std::numbers::pi;
  const auto near = [](double x) { return Approx(x).epsilon(1e-14); };
  CHECK(polygamma(0, 1) == near(-egamma));
  CHECK(polygamma(0, -0.5) == near(2 - egamma - (2 * std::numbers::ln2)));
  CHECK(polygamma(0, -0.75) == near((4.0 / 3) - egamma - (pi / 2) - (3 * std::numbers::ln2)));
  CHECK(polygamma(1, 1) == near(pi * pi / 6));
  CHECK(polygamma(3, 0.5) == near(std::pow(pi, 4)));
  CHECK(polygamma(3, -0.5) == near(std::pow(pi, 4) + 96));
  CHECK(polygamma(0, inf) == inf);
  CHECK(polygamma(1, -2) == inf);
  CHECK(std::isnan(polygamma(0, -2)));
  CHECK(std::isnan(polygamma(-1, 2)));
}

TEST_CASE("a scatter combines repeated indices, and leaves an empty group alone") {
  const std::vector operands{vector("to", {1, 2, 3}), vector("from", {4, 3, 6, 3}),
                             integers("i", {0, 2, 0, 2})};
  const std::map<std::string, std::pair<Numbers, Numbers>> results{
      {"add", {{11, 2, 9}, {10, 0, 6}}},  {"sub", {{-9, 2, -3}, {-10, 0, -6}}},
      {"mul", {{24, 2, 27}, {24, 1, 9}}}, {"mean", {{6, 2, 6}, {5, 0, 3}}},
      {"max", {{6, 2, 3}, {6, -inf, 3}}}, {"min", {{1, 2, 3}, {4, inf, 3}}}};
  for (const auto& [how, wanted] : results) {
    INFO(how);
    CHECK(pull_back("scatter." + how + " #0 %to, %from, %i", operands).primals[0] == wanted.first);
    std::vector more = operands;
    more.push_back(integers("all", {0, 1, 2}));
    const std::string made = "%made = scatter.new." + how + " #0 3, %from, %i\n";
    CHECK(pull_back(made + "gather #0 %to, %made, %all", more).primals[0] == wanted.second);
  }
}

TEST_CASE("in a scatter's tie the first takes the derivative, and a zero factor loses none") {
  const std::vector operands{vector("to", {1, 5}), vector("from", {5, 5, 5, 0}),
                             integers("i", {0, 0, 1, 1})};
  const std::vector<Numbers> shadows{{1, 1}, {0, 0, 0, 0}};
  const RuleState largest = pull_back("scatter.max #0 %to, %from, %i", operands, shadows);
  CHECK(largest.shadows[0] == Numbers{0, 1});
  CHECK(largest.shadows[1] == Numbers{1, 0, 0, 0});
  CHECK(pull_back("scatter.mul #0 %to, %from, %i", operands, shadows).shadows[1] ==
        Numbers{5, 5, 0, 25});
}

TEST_CASE("a sparse product is the dense one") {
  // The matrix is [[0, 2, 3], [0, 0, 0], [4, 0, 0]], and its transpose.
  const std::vector operands{vector("v", {2, 3, 4}), integers("s", {0, 2, 2, 3}),
                             integers("i", {1, 2, 0}), vector("b", {1, 10, 100}),
                             vector("c", {1, 1, 1})};
  CHECK(pull_back("spmm.csr %v, %s, %i, %b, %c", operands).primals[4] == Numbers{321, 1, 5});
  CHECK(pull_back("spmm.csc %v, %s, %i, %b, %c", operands).primals[4] == Numbers{401, 3, 4});
}

TEST_CASE("nrm2 neither overflows nor vanishes, and is flat at zero") {
  for (const double size : {1e200, 1e-200}) {
    const RuleState state =
        pull_back("%y = nrm2 %x", {vector("x", {3 * size, 4 * size})}, {{0, 0}});
    CHECK(state.results[0] / size == Approx(5));
    CHECK(state.shadows[0][1] == Approx(0.8));
  }
  CHECK(pull_back("%y = nrm2 %x", {vector("x", {0, 0})}, {{0, 0}}).shadows[0] == Numbers{0, 0});
  CHECK(std::isnan(pull_back("%y = nrm2 %x", {vector("x", {0, nan})}).results[0]));
}

TEST_CASE("a zero alpha or beta hides its operands, and still has a derivative") {
  const auto run = [](double alpha, double a, double beta, double c) {
    return pull_back("gemv %alpha, %a, %x, %beta, %c\n%y = load %c[0]",
                     {{"alpha", {}, false, {alpha}},
                      {"a", {1, 1}, false, {a}},
                      vector("x", {2}),
                      {"beta", {}, false, {beta}},
                      vector("c", {c})},
                     {{0}, {}, {}, {0}});
  };
  CHECK(run(1, 3, 0, nan).results[0] == 6);
  CHECK(run(0, nan, 1, 5).results[0] == 5);
  CHECK(run(0, 3, 0, 5).shadows[0] == Numbers{6});
  CHECK(run(0, 3, 0, 5).shadows[3] == Numbers{5});
}

TEST_CASE("repeated eigenvalues have a gradient if their vectors are not used") {
  const RuleState state =
      pull_back("syevd.lower %a, %w\n%y = dot %w, %w",
                {{"a", {2, 2}, false, {3, 0, 0, 3}}, vector("w", {0, 0})}, {{0, 0, 0, 0}});
  CHECK(state.shadows[0] == Numbers{6, 0, 0, 6});
}

TEST_CASE("a bad use of a library operation or a kernel is refused where it stands") {
  const auto says = [](const std::string& line, const std::string& words) {
    const std::string said =
        complaint("func @f(%a: f64[:, :], %x: f64[:], %s: f32[:], %i: i64[:], %n: i64[:, :]) {\n" +
                  line + "\n}\n");
    CHECK_MESSAGE((said.starts_with("test.ir:2:") && said.find(words) != std::string::npos), said);
  };
  says("gemv 1.0, %a, %x", "takes %alpha, %a, %b, %beta, %c, but has 3");
  says("dot %x, %s", "needs a vector of f64 as operand 2, but has f32[:]");
  says("potrf %n", "needs a matrix of float");
  says("potrf %a", "needs one of .lower, .upper");
  says("potrf.lower.upper %a", "needs one of");
  says("getrf.unit %a, %i", "does not take `.unit`");
  says("nrm2 #0 %x", "takes no axis");
  says("scatter.add #2 %a, %a, %i", "an axis of f64[:, :]");
  says("gather #0 %a, %x, %i", "arrays of one rank");
  says("cexp 1.0", "a pair of float");
  says("%r = scal 1.0, %x", "gives nothing");
  says(R"(kernel "solve all all" %x, %a)", "names no kernel");
  says(R"(kernel "add all all" %x, %s)", "cannot take f32[:]");
  says(R"(kernel "cholesky lower" %x)", "cannot take f64[:]");
}

}  // namespace
}  // namespace adjoin::testing
