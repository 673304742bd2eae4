// A derivative is ordinary IR: printed and read back, tape and all, it can be differentiated again.
#include <doctest/doctest.h>

#include <cmath>
#include <string>

#include "ir/text/print.h"
#include "tests/support/prepared.h"

namespace adjoin::testing {
namespace {

using ad::Mode;
using doctest::Approx;

// x^8 by a `for`, which tapes in a block, and then its cube by a `while`, which pushes.
constexpr const char* power = R"(
  func @power(%x: f64) -> f64 {
    %eighth = for %i in 0 to 3 carry(%p = %x) {
      %square = mul %p, %p
      yield %square
    }
    %y, %count = while carry(%q = %eighth, %k = 0) {
      %product = mul %q, %eighth
      %again = lt %k, 1
      %next = add %k, 1
      yield %again, %product, %next
    }
    return %y
  })";

TEST_CASE("the gradient of x^24 differentiates to its second derivative, in both modes") {
  const Prepared first(power, signature(Mode::reverse, "a:a"));
  REQUIRE(first.count(ir::Opcode::reserve) > 0);
  REQUIRE(first.count(ir::Opcode::push) > 0);
  const std::string gradient = ir::print(first.program.module);
  const double x = 1.05;
  const double second = 24 * 23 * std::pow(x, 22);

  Prepared forward(gradient, signature(Mode::forward, "dc:cd"));
  CHECK(forward({x, 1, 1})[2] == Approx(second));
  Prepared reverse(gradient, signature(Mode::reverse, "ac:ca"));
  CHECK(reverse({x, 1, 1})[2] == Approx(second));
}

TEST_CASE("a pop with nothing pushed is a failure of the program") {
  Prepared thunk("func @f() -> f64 {\n%t = new_tape\n%y = pop #0 %t : f64\nreturn %y\n}",
                 signature(Mode::primal, ":c"));
  const auto failure = thunk.call({}).failure;
  CHECK((failure && failure->code == ir::failure::null));
}

}  // namespace
}  // namespace adjoin::testing
