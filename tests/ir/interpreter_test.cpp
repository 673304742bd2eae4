// The reference interpreter, against values worked out by hand and against finite differences.
#include "ir/interpreter/interpreter.h"

#include <doctest/doctest.h>

#include <cmath>
#include <string>
#include <utility>

#include "rules/scalar.h"
#include "tests/support/modules.h"
#include "tests/support/slopes.h"

namespace adjoin::testing {
namespace {

using namespace ir::interpreter;
using doctest::Approx;
using doctest::Contains;

struct Machine {
  Heap heap;
  Environment environment{.slope = slope, .max_steps = 100'000};

  // Runs a function of `%x`, whose tangent is 1, that ends in `return %y`. Its body starts on
  // line 2.
  Outcome run(const std::string& body, double x = 0, const std::string& declarations = "") {
    const ir::Module module =
        load("func @f(%x: f64) -> f64 {\n" + body + "\nreturn %y\n}\n" + declarations);
    return interpret(module, "f", {{.real = x, .tangent = 1}}, heap, environment);
  }

  std::pair<double, double> dual(const std::string& body, double x,
                                 const std::string& declarations = "") {
    const Outcome outcome = run(body, x, declarations);
    REQUIRE(!outcome.failure);
    return {outcome.results[0].real, outcome.results[0].tangent};
  }

  Outcome run_effect(const std::string& body) {
    return run(body + "\n%y = neg %x", 0, "layout @A { v: f64 }\nlayout @B { v: f64 }");
  }
};

using Dual = std::pair<double, double>;

TEST_CASE("each closed-form slope agrees with a central difference") {
  for (const rules::ScalarRule& rule : rules::scalar_rules()) {
    for (const auto& point : rule.points) {
      for (int k = 0; k < rule.primitive.arity; ++k) {
        const auto at = [&](double change) {
          auto moved = point;
          moved[k] += change;
          return rule.primitive.evaluate(std::span(moved).first(rule.primitive.arity));
        };
        const double step = 1e-6 * std::max(std::abs(point[k]), 0.01);
        INFO(std::string(rule.primitive.name), " at ", point[0], ", argument ", k);
        CHECK(slope(rule.primitive, std::span(point).first(rule.primitive.arity), k) ==
              Approx((at(step) - at(-step)) / (2 * step)).epsilon(1e-6));
      }
    }
  }
}

TEST_CASE_FIXTURE(Machine, "ties, and zero tangents through infinite partials, follow the design") {
  CHECK(dual("%y = max %x, 2.0", 2) == Dual{2, 1});
  CHECK(dual("%y = min 2.0, %x", 2) == Dual{2, 0});
  CHECK(dual("%y = abs %x", 0) == Dual{0, 0});
  CHECK(dual("%z = sub %x, %x\n%r = sqrt %z\n%y = add %r, %x", 3) == Dual{3, 1});
  CHECK(dual("%l = log %x\n%y = select false, %l, %x", -1) == Dual{-1, 1});
  CHECK(dual("%s = stop_gradient %x\n%y = mul %s, %x", 3) == Dual{9, 3});
  CHECK(dual("%y = div 1.0, %x", 2) == Dual{0.5, -0.25});
  CHECK(dual("%h = convert %x : f32\n%y = convert %h : f64", 0.1) == Dual{0.1F, 1});
}

TEST_CASE_FIXTURE(Machine, "exits leave several regions at once") {
  // Multiplies by x at (3, 0), (3, 1), (2, 0) and (2, 1), and stops at (1, 0).
  CHECK(dual(R"(%y = for.down ^rows %i in 0 to 4 carry(%p = 1.0) {
    %k, %r = while carry(%j = 0, %q = %p) {
      %stop = eq %i, 1
      if %stop { break ^rows %q }
      %skip = eq %j, 2
      if %skip { continue ^rows %q }
      %next = mul %q, %x
      %j1 = add %j, 1
      yield true, %j1, %next
    }
    yield 0.0
  })",
             2) == Dual{16, 32});
}

TEST_CASE_FIXTURE(Machine, "views share their array's memory") {
  CHECK(dual(R"(%a = alloc.zeroed 2, 3 : f64[::1, :]
    %t = transpose #0 %a
    %column = pick.wrap #1 %t, -1
    %backwards = slice #0 %column, 2, 2, -2
    store %backwards[1], %x
    accumulate %a[1, 0], %x
    %y = load.wrap %a[-1, -3])",
             4) == Dual{8, 2});
}

TEST_CASE_FIXTURE(Machine, "a reshape is a view, where strides can give one") {
  CHECK(dual(R"(%a = alloc.zeroed 4, 6 : f64[:, ::1]
    %odd = slice #1 %a, 1, 3, 2
    %view = reshape %odd, 2, 6 : f64[:, :]
    store %view[1, 4], %x
    %y = load %a[3, 3])",
             4) == Dual{4, 1});
  const auto exists = [&](const std::string& request) {
    return dual("%a = alloc 4, 6 : f64[:, ::1]\n%left = slice #1 %a, 0, 4, 1\n%c = can_reshape " +
                    request + "\n%y = convert %c : f64",
                0) == Dual{1, 0};
  };
  CHECK(exists("#1 %left, 2, 2, 2, 2"));
  CHECK_FALSE(exists("#2 %left, 4, 4"));
  CHECK_FALSE(exists("#0 %left, 2, 8"));
  CHECK_FALSE(exists("#0 %a, 5, 5"));
}

TEST_CASE_FIXTURE(Machine, "a tuple or union in memory can be read whole or by the leaf") {
  CHECK(dual(R"(%o = new : @Cell
    %u = inject #1 %x : union(i64, f64)
    %t = tuple 5.0, %u
    set "content" %o, %t
    %leaf = get #3 "content" %o
    %whole = get "content" %o
    %member = extract #1 %whole
    %value = project #1 %member
    %y = mul %leaf, %value)",
             3, "layout @Cell { content: (f64, union(i64, f64)) }") == Dual{9, 6});
}

TEST_CASE_FIXTURE(Machine, "cleanups run on every way out, and a rethrow is a new failure") {
  const std::string body = R"(%v = var %x
    try ^outer {
      try { call @fails() } finally {
        %a = read %v
        %b = mul %a, %x
        write %v, %b
      }
    } catch(%code, %value) {
      block ^out {
        try { rethrow ^outer } catch(%again, %same) {
          try { break ^out } finally {
            %c = read %v
            %d = convert %again : f64
            %e = mul %c, %d
            write %v, %e
          }
        }
      }
    }
    %y = read %v)";
  CHECK(dual(body, 2, "func @fails() { fail #300 \"no\" }") == Dual{1200, 1200});
}

TEST_CASE_FIXTURE(Machine, "each check fails with its code") {
  const std::pair<const char*, int> failures[] = {
      {"%a = alloc 2 : f64[::1]\nload %a[-1]", 1},
      {"%a = alloc 2 : f64[::1]\nslice #0 %a, 1, 2, 1", 1},
      {"load zero:f64[] []", 5},
      {"add.checked 127:i8, 1:i8", 2},
      {"floordiv.checked -128:i8, -1:i8", 2},
      {"rem.checked 1, 0", 3},
      {"alloc -1 : f64[::1]", 4},
      {"get \"v\" zero:@A", 5},
      {"%a = new : @A\n%e = cast %a : any\ncast %e : @B", 6},
      {"project #1 zero:union(f64, f64)", 6},
  };
  for (const auto& failure : failures) {
    CAPTURE(failure.first);
    CHECK(run_effect(failure.first).failure.value_or(Failure{}).code == failure.second);
  }
  const Failure quoted = *run_effect("\ncheck #256 \"{} > {f}\" false, 3, 2.5").failure;
  CHECK((quoted.message == "3 > 2.5" && quoted.position.line == 3));
}

TEST_CASE_FIXTURE(Machine, "no handler sees what ends the call") {
  const auto cause = [&](const std::string& body) {
    return run_effect("try {\n" + body + "\n} catch(%c, %v) {}").failure.value_or(Failure{}).cause;
  };
  CHECK(cause("unsupported \"no\"") == Cause::unsupported);
  CHECK(cause("while { yield true }") == Cause::exhausted);
  CHECK(cause("call @f(%x)") == Cause::exhausted);
}

TEST_CASE_FIXTURE(Machine, "a caught failure of the host can be raised later") {
  environment.host = [](const ir::Op& op, const Data& operands) -> Outcome {
    if (op.symbol == "twice") return {{{.real = 2 * operands[0].real}}};
    return {.failure = Failure{.code = ir::failure::host, .message = "refused"}};
  };
  CHECK(dual("%y = host.reads \"twice\"(%x) : f64", 4) == Dual{8, 0});
  const Outcome outcome = run_effect(R"(%r, %v, %code, %site, %a, %b, %c = host.caught "f"() : f64
    if true { raise %v, %code, %site, %a, %b, %c })");
  CHECK((outcome.failure->code == 7 && outcome.failure->message == "refused"));
}

TEST_CASE_FIXTURE(Machine, "tapes and private shadows give back what was put in them") {
  CHECK(dual(R"(%t = new_tape
    %a = reserve #0 %t, 2 : f64[::1]
    store %a[1], %x
    push #1 %t, %a
    %b = pop #1 %t : f64[::1]
    %first = private_shadow %b
    accumulate %first[1], %x
    %c = take #0 %t, 2 : f64[::1]
    %second = private_shadow %c
    %p = load %c[1]
    %q = load %second[1]
    %y = mul %p, %q)",
             3) == Dual{9, 6});
}

TEST_CASE_FIXTURE(Machine, "a broken promise is an internal fault") {
  const std::pair<const char*, const char*> faults[] = {
      {"%a = alloc 2 : f64[::1]\nload.unchecked %a[2]", "is unchecked, but index 2"},
      {"%a = alloc 2, 2 : f64[:, ::1]\n%r = pick.unchecked #0 %a, 2\nload %r[0]", "a view that"},
      {"%a = block {\n%s = alloc.scoped 1 : f64[::1]\nyield %s\n}\nload %a[0]", "freed"},
      {"%t = new_tape\nreserve #0 %t, 1 : f64[::1]\n%a = take #0 %t, 1 : f64[::1]\npush #1 %t\n"
       "load %a[0]",
       "overwritten"},
      {"%t = new_tape\npush #0 %t, 1\npop #1 %t : i64", "finds slot 0"},
      {"%t = new_tape\npush #0 %t, 1\npop #0 %t : f64", "other types"},
      {"%t = new_tape\npop #0 %t", "empty"},
      {"%a = new : @A\n%b = cast.unchecked %a : @B\nget \"v\" %b", "takes a @A for a @B"},
      {"if true { unreachable }", "was reached"},
  };
  for (const auto& fault : faults) {
    CAPTURE(fault.first);
    CHECK_THROWS_WITH_AS(run_effect(fault.first), Contains(fault.second), ir::Error);
  }
  CHECK(std::isnan(dual("%a = alloc 1 : f64[::1]\n%y = load %a[0]", 0).first));
}

}  // namespace
}  // namespace adjoin::testing
