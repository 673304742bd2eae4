// What reverse mode stores. That the gradients are right is for tests/property.
#include <doctest/doctest.h>

#include <string>

#include "tests/support/prepared.h"

namespace adjoin::testing {
namespace {

using ad::Mode;
using ir::Opcode;

ad::Signature fused(std::string_view activities) {
  ad::Signature made = signature(Mode::reverse, activities);
  made.disposable_shadows = true;
  return made;
}

int tape_writes(const Prepared& thunk, int loop_depth = -1) {
  return thunk.count(Opcode::push, loop_depth) + thunk.count(Opcode::reserve, loop_depth);
}

// A sum over %x, where `term` makes %t from the element %v, and `end` makes %y from the %sum.
std::string sum_of(const std::string& term, const std::string& end = "%y = mul %sum, 0.5") {
  return R"(
    func @f(%x: f64[::1]) -> f64 {
      %n = dim #0 %x
      %sum = for %i in 0 to %n carry(%acc = 0.0) {
        %v = load %x[%i]
        )" +
         term + R"(
        %next = add %acc, %t
        yield %next
      }
      )" +
         end + "\nreturn %y\n}";
}

TEST_CASE("what can be loaded or cheaply computed again is not stored") {
  const std::string cube = sum_of("%s = mul %v, %v\n%t = mul %s, %v");
  CHECK(tape_writes(Prepared(cube, signature(Mode::reverse, "d:a"))) == 0);
  CHECK(tape_writes(Prepared(sum_of("%t = max %v, 0.0"), signature(Mode::reverse, "d:a"))) == 0);
  CHECK(tape_writes(Prepared(sum_of("%t = sin %v"), signature(Mode::reverse, "d:a"))) == 0);
}

TEST_CASE("a dear result that its own partial needs is stored once, in one block") {
  const Prepared thunk(sum_of("%e = exp %v\n%d = add %e, 1.0\n%t = div %e, %d"),
                       signature(Mode::reverse, "d:a"));
  CHECK(thunk.count(Opcode::reserve, 0) == 1);
  CHECK(tape_writes(thunk) == 1);
  CHECK(thunk.count(Opcode::primitive) == 1);
}

TEST_CASE("a condition on computed floats is stored, since they may not round alike twice") {
  const Prepared thunk(sum_of("%s = mul %v, 3.0\n%r = add %s, 1.0\n%t = max %r, 0.0"),
                       signature(Mode::reverse, "d:a"));
  CHECK(tape_writes(thunk) == 1);
  CHECK(thunk.count(Opcode::gt) == 1);
}

TEST_CASE("in split mode an argument is copied, unless the caller promises to leave it") {
  ad::Signature split = signature(Mode::split, "d:a");
  CHECK(Prepared(sum_of("%t = mul %v, %v"), split).count(Opcode::reserve) == 1);
  split.unmodified = {true};
  CHECK(Prepared(sum_of("%t = mul %v, %v"), split).count(Opcode::reserve) == 0);
}

TEST_CASE("a loop that only adds into the result runs both sweeps in one body") {
  const Prepared thunk(sum_of("%t = exp %v"), fused("d:a"));
  CHECK(tape_writes(thunk) == 0);
  CHECK(thunk.count(Opcode::for_) == 1);
}

TEST_CASE("the sweeps stay apart if the adjoint depends on the sum, or shadows must be kept") {
  CHECK(Prepared(sum_of("%t = exp %v", "%y = log %sum"), fused("d:a")).count(Opcode::for_) == 2);
  CHECK(Prepared(sum_of("%t = exp %v"), signature(Mode::reverse, "d:a")).count(Opcode::for_) == 2);
  const std::string overwrites = sum_of("%t = exp %v", "store %x[0], 1.0\n%y = neg %sum");
  CHECK(Prepared(overwrites, fused("d:a")).count(Opcode::for_) == 2);
}

// Each point fills a scratch array from index `first`, and then reads all of it.
std::string through_scratch(const std::string& first) {
  return R"(
    func @f(%x: f64[:, ::1]) -> f64 {
      %n = dim #0 %x
      %m = dim #1 %x
      %scratch = alloc.zeroed %m : f64[::1]
      %sum = for %p in 0 to %n carry(%outer = 0.0) {
        for %i in )" +
         first + R"( to %m {
          %v = load %x[%p, %i]
          %e = exp %v
          store %scratch[%i], %e
        }
        %row = for %j in 0 to %m carry(%inner = %outer) {
          %s = load %scratch[%j]
          %next = add %inner, %s
          yield %next
        }
        yield %row
      }
      return %sum
    })";
}

TEST_CASE("a scratch array that each iteration fills before use does not keep the sweeps apart") {
  CHECK(Prepared(through_scratch("0"), fused("d:a")).count(Opcode::for_, 0) == 1);
  CHECK(Prepared(through_scratch("1"), fused("d:a")).count(Opcode::for_, 0) == 2);
}

TEST_CASE("an overwritten vector is stored once for each product, not once for each row") {
  const Prepared thunk(R"(
    func @power(%w: f64[:, ::1], %x: f64[::1], %y: f64[::1], %steps: i64) {
      %n = dim #0 %x
      for %t in 0 to %steps {
        for %i in 0 to %n {
          %dot = for %j in 0 to %n carry(%acc = 0.0) {
            %a = load %w[%i, %j]
            %b = load %x[%j]
            %p = mul %a, %b
            %next = add %acc, %p
            yield %next
          }
          store %y[%i], %dot
        }
        for %k in 0 to %n {
          %v = load %y[%k]
          store %x[%k], %v
        }
      }
      return
    })",
                       signature(Mode::reverse, "dddc:"));
  CHECK(tape_writes(thunk, 1) == 1);
  CHECK(tape_writes(thunk) == 1);
}

TEST_CASE("a large callee is differentiated once, however often it is called") {
  std::string text;
  for (int level = 0; level < 30; ++level) {
    const std::string callee = "call @f" + std::to_string(level + 1);
    text += "func @f" + std::to_string(level) + "(%x: f64) -> f64 {\n%a = " + callee +
            "(%x)\n%b = " + callee + "(%a)\nreturn %b\n}\n";
  }
  text += "func @f30(%x: f64) -> f64 {\n%y = sin %x\nreturn %y\n}\n";
  const Prepared thunk(text, signature(Mode::reverse, "a:a"));
  CHECK(thunk.count(Opcode::primitive) + thunk.count(Opcode::call) < 3000);
}

}  // namespace
}  // namespace adjoin::testing
