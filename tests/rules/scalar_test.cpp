// The partials that are chosen at edges. table_test.cpp checks the rest.
#include <doctest/doctest.h>

#include <cmath>
#include <limits>
#include <string>

#include "tests/support/prepared.h"

namespace adjoin::testing {
namespace {

using ad::Mode;
using doctest::Approx;
using Numbers = std::vector<double>;

constexpr double infinity = std::numeric_limits<double>::infinity();

// A function of %a, %b and %c that returns %y.
std::string function(const std::string& body) {
  return "func @f(%a: f64, %b: f64, %c: f64) -> f64 {\n" + body + "\nreturn %y\n}\n";
}

Numbers scalar_gradient(const std::string& body, const Numbers& x, double seed = 1) {
  const Numbers results =
      Prepared(function(body), signature(Mode::reverse, "aaa:a"))({x[0], x[1], x[2], seed});
  return {results.begin() + 1, results.end()};
}

double tangent(const std::string& body, const Numbers& x, const Numbers& dx) {
  Prepared thunk(function(body), signature(Mode::forward, "ddd:d"));
  return thunk({x[0], dx[0], x[1], dx[1], x[2], dx[2]})[1];
}

TEST_CASE("each edge has the partials that docs/rules.md gives it") {
  const double nan = std::nan("");
  CHECK(scalar_gradient("%y = fmax %a, %b", {2, 2, 0}) == Numbers{1, 0, 0});
  CHECK(scalar_gradient("%y = fmin %a, %b", {2, 2, 0}) == Numbers{1, 0, 0});
  CHECK(scalar_gradient("%y = fmin %a, %b", {nan, 2, 0}) == Numbers{0, 1, 0});
  CHECK(scalar_gradient("%y = fmax %a, %b", {2, nan, 0}) == Numbers{1, 0, 0});
  CHECK(scalar_gradient("%y = fdim %a, %b", {2, 2, 0}) == Numbers{0, 0, 0});
  CHECK(scalar_gradient("%y = copysign %a, %b", {0, 2, 0}) == Numbers{0, 0, 0});
  CHECK(scalar_gradient("%y = fmod %a, %b", {6, 2, 0}) == Numbers{1, -3, 0});
  CHECK(scalar_gradient("%y = remainder %a, %b", {7, 2, 0}) == Numbers{1, -4, 0});
  for (const std::string name : {"sqrt", "cbrt", "log"}) {
    CHECK(scalar_gradient("%y = " + name + " %a", {0, 0, 0})[0] == infinity);
  }
  for (const std::string name : {"asin", "acosh"}) {
    CHECK(scalar_gradient("%y = " + name + " %a", {1, 0, 0})[0] == infinity);
  }
  for (const std::string use : {"atan2 %a, %b", "lgamma %a", "tgamma %a"}) {
    CHECK(std::isnan(scalar_gradient("%y = " + use, {0, 0, 0})[0]));
  }
  CHECK(std::isnan(scalar_gradient("%y = pow %a, %b", {-3, 2, 0})[1]));
}

TEST_CASE("at a tie, min and max follow their first operand") {
  CHECK(scalar_gradient("%y = max %a, %b", {2, 2, 0}) == Numbers{1, 0, 0});
  CHECK(scalar_gradient("%y = min %b, %a", {2, 2, 0}) == Numbers{0, 1, 0});
  CHECK(tangent("%y = max %a, %b", {2, 2, 0}, {5, 7, 0}) == 5);
}

TEST_CASE("abs and hypot are flat at zero") {
  CHECK(scalar_gradient("%y = abs %a", {0, 0, 0}) == Numbers{0, 0, 0});
  CHECK(scalar_gradient("%y = hypot %a, %b", {0, 0, 0}) == Numbers{0, 0, 0});
}

TEST_CASE("pow has finite partials where its value is constant") {
  CHECK(scalar_gradient("%y = pow %a, %b", {0, 0, 0}) == Numbers{0, 0, 0});
  CHECK(scalar_gradient("%y = pow %a, %b", {0, 2, 0}) == Numbers{0, 0, 0});
  CHECK(scalar_gradient("%y = pow %a, 2.0", {-3, 0, 0})[0] == -6);
  CHECK(tangent("%y = pow %a, %b", {-3, 2, 0}, {1, 0, 0}) == -6);
}

TEST_CASE("atan2's partials do not overflow on the way") {
  CHECK(scalar_gradient("%y = atan2 %a, %b", {1e200, 1e200, 0})[0] * 1e200 == Approx(0.5));
  CHECK(scalar_gradient("%y = atan2 %a, %b", {1e-200, 1e-200, 0})[1] * 1e-200 == Approx(-0.5));
}

TEST_CASE("a derivative of exactly zero stays zero through an infinite partial") {
  CHECK(scalar_gradient("%y = sqrt %a", {0, 0, 0})[0] == infinity);
  CHECK(scalar_gradient("%y = sqrt %a", {0, 0, 0}, 0)[0] == 0);
  CHECK(scalar_gradient("%r = sqrt %a\n%y = mul %r, %b", {0, 0, 0})[0] == 0);
  CHECK(tangent("%r = sqrt %a\n%y = add %r, %b", {0, 1, 0}, {0, 4, 0}) == 4);
}

TEST_CASE("a branch not taken passes on nothing, even of an infinite derivative") {
  CHECK(scalar_gradient("%m = max 0.0, %a\n%y = sqrt %m", {-1, 0, 0})[0] == 0);
  CHECK(tangent("%r = sqrt %a\n%y = max %b, %r", {0, 1, 0}, {1, 2, 0}) == 2);
}

}  // namespace
}  // namespace adjoin::testing
