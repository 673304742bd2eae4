// The verifier: faults that text can have, and those that only a pass can make.
#include "ir/verify.h"

#include <doctest/doctest.h>

#include <string>
#include <utility>

#include "tests/support/modules.h"

namespace adjoin::testing {
namespace {

using doctest::Contains;

std::string with_body(const std::string& body) {
  return "func @f(%x: f64, %h: f32, %n: i64, %c: bool, %a: f64[:, ::1], %o: @L, %e: any, "
         "%t: tape) {\n" +
         body + "\n}\nlayout @L { value: f64 }\nfunc @g(%y: f64) {}";
}

doctest::String verdict_of(const std::string& text) { return complaint(text).c_str(); }
doctest::String verdict_of_body(const std::string& body) { return verdict_of(with_body(body)); }

TEST_CASE("a type error names the operand, and the host's location if there is one") {
  CHECK(verdict_of_body("add %x, %h") ==
        "test.ir:2:1: `add` needs f64 as operand 2, but %h is f32");
  CHECK(verdict_of_body("sqrt %n at \"m.py\":8:5") ==
        "m.py:8:5: `sqrt` needs a float as operand 1, but %n is i64");
}

TEST_CASE("operands, attributes and flags must suit the operation") {
  const std::pair<const char*, const char*> faults[] = {
      {"add %x", "operand 2, which is missing"},
      {"neg %x, %x", "takes 1 operands here, but has 2"},
      {"rem %x, %x", "needs an integer"},
      {"lt %c, %c", "needs an integer or a float"},
      {"eq zero:(f64), zero:(f64)", "needs a scalar, an object or an array"},
      {"select %c, %x, %n", "needs f64 as operand 3"},
      {"convert %x", "needs the type of its result"},
      {"bitcast %x : i32", "of one width"},
      {"add.checked %x, %x", "does not take `.checked` on f64"},
      {"add.reassoc %n, %n", "does not take `.reassoc` on i64"},
      {"if.down %c {}", "does not take `.down`"},
      {"extract #1 zero:(f64)", "member #1, which (f64) does not have"},
      {"inject #0 %n : union(f64, i64)", "needs f64 as operand 1"},
      {"load %a[%n]", "one index for each axis of f64[:, ::1], but has 1"},
      {"load %a[%n, %x]", "needs i64 as operand 3"},
      {"load #1 %a[0, 0]", "leaf #1"},
      {"store %a[0, 0], %h", "needs f64 as operand 4"},
      {"accumulate zero:i64[:] [0], 1", "adds to floats"},
      {"dim #2 %a", "axis #2"},
      {"transpose #1 %a", "cannot name the last"},
      {"slice #1 %a, 0, 1, 2 : f64[:, ::1]", "gives f64[:, :]"},
      {"cast %a : f64[::1, :]", "can only forget"},
      {"alloc 1, 1, 1 : f64[:, ::1, :]", "first or last"},
      {"alloc.scoped 1 : any[::1]", "hold references"},
      {"alloc 1 : @Missing[::1]", "no layout @Missing"},
      {"new 3 : @L", "takes 0 operands"},
      {"get \"size\" %o", "which @L lacks"},
      {"get \"value\" %e", "an object of a known layout"},
      {"elements %o", "whose layout has `array`"},
      {"isa @Missing %e", "no such layout"},
      {"if %n {}", "needs bool as its condition"},
      {"for %i in 0 to %x {}", "needs i64, i64 as its bounds"},
      {"call @missing()", "no such function"},
      {"call @g()", "passes 0 arguments, but @g takes f64"},
      {"dynamic \"f\"(%o)", "needs any"},
      {"dynamic.forward \"f\"(%e)", "a shadow for each"},
      {"fail #0 \"\"", "positive code"},
      {"fail #1 \"{} {}\" %n, %e", "2 placeholders in its message, but 1 values"},
      {"check #1 \"{f}\" %c, %n", "needs f64 as operand 2"},
      {"fail #1 \"{}{}{}{}\" 1, 2, 3, 4", "at most 3"},
      {"reserve #0 %t, 1 : any[::1]", "array of scalars"},
      {"push #0 %t, %t", "anything but a tape"},
      {"alloc 1 : (tape)[::1]", "a tape cannot be stored"},
  };
  for (const auto& fault : faults) {
    CAPTURE(fault.first);
    CHECK(verdict_of_body(fault.first) == Contains(fault.second));
  }
}

TEST_CASE("an exit must suit its target") {
  CHECK(verdict_of_body("block ^b { continue ^b }") == Contains("must name an enclosing loop"));
  CHECK(verdict_of_body("try ^t { break ^t } finally {}") == Contains("enclosing loop or block"));
  CHECK(verdict_of_body("try ^t { rethrow ^t } catch(%k, %v) {}") == Contains("in the handler"));
  CHECK(verdict_of_body("try ^t {} finally { rethrow ^t }") == Contains("in the handler"));
  CHECK(verdict_of_body("while ^l carry(%s = %x) { break ^l %n }") == Contains("needs f64"));
  CHECK(verdict_of_body("if %c { return %x }") == Contains("declared to return nothing"));
}

TEST_CASE("a variable can only be read and written") {
  for (const char* use :
       {"tuple %v", "select %c, %v, %v", "var %v", "call @g(%v)", "write %v, %v", "host \"f\"(%v)",
        "block { yield %v }", "push #0 %t, %v", "for %i in 0 to 1 carry(%w = %v) { yield %w }"}) {
    CAPTURE(use);
    CHECK(verdict_of_body(std::string("%v = var %x\n") + use) == Contains("var"));
  }
  CHECK(verdict_of_body("read %x") == Contains("needs a variable"));
}

TEST_CASE("a layout that contradicts itself is refused") {
  const std::pair<const char*, const char*> faults[] = {
      {"{ a: f64, b: i32 at 4 }", R"(field "b" overlaps field "a")"},
      {"{ a: f64 at 4 }", "misaligned"},
      {"size 8 { a: f64 at 8 }", "outside the size of 8"},
      {"{ a: f64, a: f64 }", "declared twice"},
      {"{ a: @Missing[:] }", "no layout @Missing"},
      {"{ a: tape }", "a tape cannot be stored"},
      {"size 99999999999 {}", "expected a size from 0"},
      {"{} layout @L {}", "declared twice"},
      {"size 16 array f64 shape 8 data 16", "needs an array type"},
      {"size 16 array f64[:] shape 8 data 16", "must be marked `::1`"},
      {"size 16 array f64[:, ::1] shape 8 data 16", "the shape takes 16 bytes"},
      {"size 24 array f64[::1] shape 8 data 16", "add `indirect`"},
      {"size 20 array f64[::1] shape 8 data 20", "the data is misaligned"},
      {"size 16 array f64[::1] shape 8 data 8 indirect", "the data pointer overlaps the shape"},
      {"size 16 array f64[::1] shape 8 data 16 { n: i64 at 8 }", "overlaps"},
  };
  for (const auto& fault : faults) {
    CAPTURE(fault.first);
    CHECK(verdict_of(std::string("layout @L ") + fault.first) == Contains(fault.second));
  }
  CHECK(verdict_of("layout @L { a: f64, none: () at 4, self: @L at 8, empty: ()[::1] }") == "");
}

TEST_CASE("the verifier catches what a faulty pass leaves") {
  ir::Module module = load(with_body("%y = neg %x\nif %c { %z = neg %y }\n%w = neg %y"));
  ir::Function& fn = *module.find("f");
  std::vector<ir::Op*>& ops = fn.body.ops;
  const char* expected = nullptr;
  SUBCASE("a use before its definition") {
    std::swap(ops[0], ops[2]);
    expected = "uses %y where it is not defined";
  }
  SUBCASE("a use outside its region") {
    ops[2]->operands[0] = ops[1]->body().ops[0]->result();
    expected = "uses %z where it is not defined";
  }
  SUBCASE("an operation in two places") {
    ops.push_back(ops[0]);
    expected = "appears twice";
  }
  SUBCASE("a result that two operations share") {
    ops[2]->results = ops[0]->results;
    expected = "%y is defined twice";
  }
  SUBCASE("another function's value") {
    ops[2]->operands[0] = module.find("g")->body.arguments[0];
    expected = "a value of another function";
  }
  SUBCASE("a stale result type") {
    ops[2]->result()->type = ir::TypeKind::f32;
    expected = "needs f64 as its results, but has f32";
  }
  SUBCASE("a yield with no result") {
    ops[1]->regions[1].yields.push_back(fn.real(1));
    expected = "needs nothing as its second region's yield";
  }
  SUBCASE("code after an exit") {
    ops.insert(ops.begin(), fn.make_op(ir::Opcode::unreachable, 0));
    expected = "comes after an exit";
  }
  SUBCASE("an exit to an operation that does not enclose it") {
    ops.push_back(fn.make_op(ir::Opcode::break_, 0));
    ops.back()->target = ops[1];
    expected = "must name an enclosing loop";
  }
  CHECK_THROWS_WITH_AS(verify(module), Contains(expected), ir::Error);
}

TEST_CASE("core form has no aggregates, variables, early exits or hidden checks") {
  for (const char* body :
       {"tuple %x", "var %x", "block {}", "if %c { return }", "try {} finally {}",
        "add.checked %n, %n", "load %a[0, 0]", "load.unchecked.wrap %a[0, 0]", "pick #0 %a, 0",
        "get \"value\" %o", "cast %e : @L", "host \"f\"(zero:(f64))"}) {
    CAPTURE(body);
    const ir::Module module = load(with_body(body));
    CHECK_THROWS_WITH_AS(verify_core(module), Contains("not in core form"), ir::Error);
  }
  CHECK_NOTHROW(verify_core(load(with_body("cast %o : any\nload.unchecked %a[0, 0]"))));
}

}  // namespace
}  // namespace adjoin::testing
