// A derivative is ordinary IR: printed and read back, tape and all, it can be differentiated again.
#include <doctest/doctest.h>

#include <cmath>
#include <string>

#include "ir/text/print.h"
#include "tests/support/modules.h"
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

const std::string slope_text = R"(
  func @slope(%x: f64) -> f64 {
    %y, %dx = autodiff.reverse @power "d:d"(%x, 0.0, 1.0)
    return %dx
  })";

TEST_CASE("forward mode keeps an inner gradient's tape, and makes no objects") {
  const double x = 1.05;
  const double second = 24 * 23 * std::pow(x, 22);
  Prepared forward(slope_text + power, signature(Mode::forward, "d:d"));
  CHECK(forward({x, 1})[1] == Approx(second));
  CHECK(forward.count(ir::Opcode::push) > 0);
  CHECK(forward.count(ir::Opcode::reserve) == 2);
  CHECK(forward.count(ir::Opcode::new_) + forward.count(ir::Opcode::alloc) == 0);
  Prepared reverse(slope_text + power, signature(Mode::reverse, "a:a"));
  CHECK(reverse({x, 1})[1] == Approx(second));
}

TEST_CASE("a batch computes the primal once, and tapes no more than one lane does") {
  ad::Signature wide = signature(Mode::reverse, "a:a");
  const Prepared single(power, wide);
  wide.width = 3;
  Prepared batch(power, wide);
  CHECK(batch.count(ir::Opcode::while_) == single.count(ir::Opcode::while_));
  CHECK(batch.count(ir::Opcode::reserve) == single.count(ir::Opcode::reserve));
  CHECK(batch({1, 1, 0, -2}) == std::vector<double>{1, 24, 0, -48});
}

TEST_CASE("`autodiff` survives printing, and is verified") {
  const std::string printed = ir::print(load(slope_text + power));
  CHECK(ir::print(load(printed)) == printed);
  const auto says = [](const std::string& operation, const std::string& words) {
    const std::string text = "func @f(%a: f64[:]) {\n" + operation + "\n}" + power +
                             "\nfunc @same(%a: f64[:]) -> f64[:] {\nreturn %a\n}";
    return complaint(text).find(words) != std::string::npos;
  };
  CHECK(says(R"(autodiff @power "d:d"(1.0, 1.0))", "either `.forward` or `.reverse`"));
  CHECK(says(R"(autodiff.forward @none "d:d"(1.0, 1.0))", "no such function"));
  CHECK(says(R"(autodiff.forward @power "a:d"(1.0, 1.0))", R"(as in "c:c")"));
  CHECK(says(R"(autodiff.reverse @power "d:d"(1.0, 1.0))", "operand 3, which is missing"));
  CHECK(says(R"(autodiff.reverse @same "d:d"(%a, %a, %a))", "cannot seed a result"));
}

TEST_CASE("a pop with nothing pushed is a failure of the program") {
  Prepared thunk("func @f() -> f64 {\n%t = new_tape\n%y = pop #0 %t : f64\nreturn %y\n}",
                 signature(Mode::primal, ":c"));
  const auto failure = thunk.call({}).failure;
  CHECK((failure && failure->code == ir::failure::null));
}

}  // namespace
}  // namespace adjoin::testing
