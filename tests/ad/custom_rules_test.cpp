// Which rule serves a call, and what it is given. Each rule here gives a slope that its function's
// body does not have, so the answer shows which one ran.
#include <doctest/doctest.h>

#include <cmath>
#include <regex>

#include "ir/text/print.h"
#include "tests/support/modules.h"
#include "tests/support/prepared.h"

namespace adjoin::testing {
namespace {

using ad::Mode;
using Numbers = std::vector<double>;

// @product is a * b. Its rules claim the slopes 10 and 20, and 100 and 200.
const std::string product = R"(
func @product(%a: f64, %b: f64) -> f64 {
  %y = mul %a, %b
  return %y
}
func @forward(%a: f64, %da: f64, %b: f64, %db: f64) -> f64, f64 {
  %y = call @product(%a, %b)
  %first = mul %da, 10.0
  %dy = fma %db, 20.0, %first
  return %y, %dy
}
func @forward_in_a(%a: f64, %da: f64, %b: f64) -> f64, f64 {
  %y = mul %a, %b
  %dy = mul %da, 7.0
  return %y, %dy
}
func @augmented(%a: f64, %b: f64) -> f64, (f64, i64) {
  %y = call @product(%a, %b)
  %kept = tuple 100.0, 200
  return %y, %kept
}
func @reverse(%kept: (f64, i64), %dy: f64) -> f64, f64 {
  %p = extract #0 %kept
  %whole = extract #1 %kept
  %q = convert %whole : f64
  %da = mul %dy, %p
  %db = mul %dy, %q
  return %da, %db
}
)";
const std::string forward_rule = "rule @product(active, active) forward @forward\n";
const std::string rule_in_a = "rule @product(active, const) forward @forward_in_a\n";
const std::string reverse_rule =
    "rule @product(active, active) augmented @augmented reverse @reverse\n";

std::string calling_product(const std::string& rules, const char* attribute = "") {
  return std::string("func @f(%a: f64, %b: f64) -> f64 {\n%y = call @via(%a, %b)\nreturn %y\n}\n") +
         "func @via(%a: f64, %b: f64) -> f64 " + attribute +
         " {\n%y = call @product(%a, %b)\nreturn %y\n}\n" + product + rules;
}

Numbers run(const std::string& text, Mode mode, const char* activities, const Numbers& arguments) {
  return Prepared(text, signature(mode, activities))(arguments);
}

std::string refusal_of(const std::string& text) {
  try {
    static_cast<void>(load(text));
  } catch (const ir::Error& error) {
    return error.what();
  }
  return "accepted";
}

// The gradient at x of the first function, which takes a vector and gives a float.
Numbers gradient(const std::string& text, const Numbers& x) {
  Prepared thunk(text, signature(Mode::reverse, "d:a"));
  const auto shadow = thunk.vector(Numbers(x.size()));
  const auto outcome = thunk.call({thunk.vector(x), shadow, {.real = 1}});
  REQUIRE_MESSAGE(!outcome.failure, outcome.failure->message);
  return Prepared::elements(shadow);
}

}  // namespace

TEST_CASE("rules: each mode takes its own rule, a transposed one, or else the body") {
  struct Case {
    std::string rules;
    double tangent;  // along (1, 1)
    Numbers gradient;
  };
  const std::vector<Case> cases{{"", 5, {3, 2}},
                                {forward_rule, 30, {10, 20}},
                                {reverse_rule, 5, {100, 200}},
                                {forward_rule + reverse_rule, 30, {100, 200}},
                                {rule_in_a, 5, {3, 2}},
                                {rule_in_a + forward_rule, 30, {10, 20}},
                                {"rule @product inactive\n", 0, {0, 0}}};
  for (const auto& [rules, tangent, slopes] : cases) {
    for (const std::string& text :
         {calling_product(rules), calling_product(rules, "noinline"), product + rules}) {
      CAPTURE(text);
      CHECK(run(text, Mode::primal, "cc:c", {2, 3}) == Numbers{6});
      CHECK(run(text, Mode::forward, "dd:d", {2, 1, 3, 1}) == Numbers{6, tangent});
      CHECK(run(text, Mode::reverse, "aa:a", {2, 3, 1}) == Numbers{6, slopes[0], slopes[1]});
    }
  }
}

TEST_CASE("rules: a call takes the first rule that covers what is active in it") {
  const std::string both = calling_product(rule_in_a + forward_rule);
  CHECK(run(both, Mode::forward, "dc:d", {2, 1, 3}) == Numbers{6, 7});
  CHECK(run(both, Mode::reverse, "ac:a", {2, 3, 1}) == Numbers{6, 7});
  CHECK(run(both, Mode::forward, "cd:d", {2, 3, 1}) == Numbers{6, 20});
  CHECK(run(calling_product(rule_in_a), Mode::reverse, "ca:a", {2, 3, 1}) == Numbers{6, 2});

  const std::string two_calls = R"(func @f(%a: f64, %b: f64) -> f64 {
    %first = call @product(%a, 3.0)
    %second = call @product(%a, %b)
    %y = add %first, %second
    return %y
  })" + product + rule_in_a;
  CHECK(run(two_calls, Mode::reverse, "aa:a", {2, 5, 1}) == Numbers{16, 7 + 5, 2});
}

TEST_CASE("rules: one that is incomplete, or does not fit, is rejected") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"rule @product(active, active)", "is incomplete"},
      {"rule @product(active, active) augmented @augmented", "is incomplete"},
      {"rule @product(active, active) forward @forward reverse @reverse", "is incomplete"},
      {"rule @product(active) forward @forward", "each of its 2 parameter"},
      {"rule @product(active, const) forward @forward", "takes f64, f64, f64 and returns f64, f64"},
      {"rule @product(active, const) augmented @augmented reverse @reverse", "returns f64;"},
      {"rule @product(active, active) augmented @product reverse @reverse", "`reverse` a function"},
      {"rule @product(active, active) forward @missing", "@missing, but there is no such"},
      {"rule @product(active, active) augmented @missing reverse @reverse", "no such function"},
      {"rule @missing inactive", "no such function"},
      {"rule @product(active, duplicated) forward @forward", "`active` or `const`"},
      {forward_rule + forward_rule, "would never be used"},
      {forward_rule + "rule @product inactive", "has no other rule"},
      {"func @g(%n: i64) {}\nrule @g(active) forward @g", "holds no floats"},
      {"func @g(%x: f64) {\n%y = derivative_of %x\n}", "there is no operation"},
      {"func @g() {\ncall.passive @g()\n}", "there is no flag"},
      {"func @g(%x: any) {\nforeign \"f\"(%x)\n}", "a scalar or an array of scalars"},
      {"func @g() {\n%a = foreign \"f\"() : f64[:]\n}", "must be a scalar"}};
  for (const auto& [rule, words] : cases) {
    const std::string refusal = refusal_of(product + rule + "\n");
    CHECK_MESSAGE(refusal.find(words) != std::string::npos, rule, " gave ", refusal);
  }
}

TEST_CASE("rules: they are printed, and read back") {
  const std::string printed = ir::print(
      load(product + rule_in_a + reverse_rule + "rule @forward inactive at \"f.jl\":3\n"));
  CHECK(printed.find(rule_in_a) != std::string::npos);
  CHECK(printed.find(reverse_rule) != std::string::npos);
  CHECK(printed.find("rule @forward inactive at \"f.jl\":3") != std::string::npos);
  CHECK(ir::print(load(printed)) == printed);
}

TEST_CASE("rules: a zero derivative stays zero through a rule's infinite slope") {
  const std::string root = R"(func @root(%x: f64) -> f64 {
    %y = sqrt %x
    return %y
  }
  func @forward(%x: f64, %dx: f64) -> f64, f64 {
    %y = sqrt %x
    %dy = div %dx, %y
    return %y, %dy
  }
  func @augmented(%x: f64) -> f64, f64 {
    %y = sqrt %x
    return %y, %y
  }
  func @reverse(%y: f64, %dy: f64) -> f64 {
    %dx = div %dy, %y
    return %dx
  }
  rule @root(active) forward @forward)";
  CHECK(run(root, Mode::forward, "d:d", {0, 0}) == Numbers{0, 0});
  for (const std::string& text : {root, root + " augmented @augmented reverse @reverse"}) {
    CHECK(run(text, Mode::reverse, "a:a", {0, 0}) == Numbers{0, 0});
    CHECK(std::isinf(run(text, Mode::reverse, "a:a", {0, 1})[1]));
  }
}

TEST_CASE("rules: tuples and unions keep their integers and tags") {
  const std::string written = R"(func @f(%x: f64, %w: f64) -> f64 {
    %u = inject #1 %w : union(i64, f64)
    %t = tuple 3, %x, %u
    %r = call @pass(%t)
    %a = extract #1 %r
    %v = extract #2 %r
    %b = project #1 %v
    %y = mul %a, %b
    return %y
  }
  func @pass(%t: T) -> T {
    return %t
  }
  func @scaled(%d: T) -> T {
    %n = extract #0 %d
    %k = convert %n : f64
    %a = extract #1 %d
    %v = extract #2 %d
    %b = project #1 %v
    %ka = mul %k, %a
    %kb = mul 5.0, %b
    %u = inject #1 %kb : union(i64, f64)
    %r = tuple %n, %ka, %u
    return %r
  }
  func @forward(%t: T, %dt: T) -> T, T {
    %d = call @scaled(%dt)
    return %t, %d
  }
  )";
  const std::string text =
      std::regex_replace(written, std::regex("T"), "(i64, f64, union(i64, f64))");
  const std::string forward = text + "rule @pass(active) forward @forward";
  CHECK(run(forward, Mode::forward, "dd:d", {2, 1, 7, 1}) == Numbers{14, 21 + 10});
  CHECK(run(forward, Mode::reverse, "aa:a", {2, 7, 1}) == Numbers{14, 21, 10});
  const std::string reverse = text + "rule @pass(active) augmented @pass reverse @scaled";
  CHECK(run(reverse, Mode::reverse, "aa:a", {2, 7, 1}) == Numbers{14, 21, 10});
}

namespace {

// @head is x[0]^2 / 2, and its rules claim the slope 10 x[0]. The reverse one keeps x itself.
const std::string head = R"(
func @head(%x: f64[::1]) -> f64 {
  %v = load %x[0]
  %square = mul %v, %v
  %y = mul %square, 0.5
  return %y
}
func @augmented(%x: f64[::1], %dx: f64[::1]) -> f64, f64[::1] {
  %y = call @head(%x)
  return %y, %x
}
func @reverse(%x: f64[::1], %dx: f64[::1], %dy: f64) {
  %v = load %x[0]
  %slope = mul %v, 10.0
  %term = mul %slope, %dy
  accumulate %dx[0], %term
}
func @forward(%x: f64[::1], %dx: f64[::1]) -> f64, f64 {
  %y = call @head(%x)
  %v = load %x[0]
  %d = load %dx[0]
  %slope = mul %v, 10.0
  %dy = mul %slope, %d
  return %y, %dy
}
)";
const std::vector<std::string> head_rules{
    head + "rule @head(active) augmented @augmented reverse @reverse",
    head + "rule @head(active) forward @forward"};

}  // namespace

TEST_CASE("rules: an array among the residuals is copied only if it is overwritten") {
  const std::string overwrites = R"(func @f(%x: f64[::1]) -> f64 {
    %total = for %i in 0 to 2 carry(%sum = 0.0) {
      %y = call @head(%x)
      %v = load %x[1]
      store %x[0], %v
      %next = add %sum, %y
      yield %next
    }
    return %total
  })";
  for (const std::string& rules : head_rules) {
    CHECK(gradient(overwrites + rules, {2, 3}) == Numbers{20, 30});
    CHECK(gradient(rules, {2, 3}) == Numbers{20, 0});
  }
  CHECK(Prepared(head_rules[0], signature(Mode::reverse, "d:a")).count(ir::Opcode::alloc) == 0);
  CHECK(Prepared(head_rules[0], signature(Mode::split, "d:a")).count(ir::Opcode::alloc) == 1);
}

TEST_CASE("rules: one serves under try, and is not reversed if it failed") {
  const std::string text = R"(func @f(%x: f64[::1]) -> f64 {
    %empty = slice #0 %x, 0, 0, 1
    %y = try {
      %first = call @head(%x)
      yield %first
    } catch(%code, %value) {
      yield 0.0
    }
    %z = try {
      %second = call @head(%empty)
      yield %second
    } catch(%code2, %value2) {
      %v = load %x[1]
      yield %v
    }
    %sum = add %y, %z
    return %sum
  })";
  for (const std::string& rules : head_rules) {
    CHECK(gradient(text + rules, {2, 3}) == Numbers{20, 1});
  }
}

TEST_CASE("rules: one may write its argument, and update the shadow in place") {
  const std::string text = R"(func @f(%x: f64[::1]) -> f64 {
    %scratch = alloc.zeroed 1 : f64[::1]
    %a = load %x[0]
    call @add_to(%scratch, %a)
    call @add_to(%x, %a)
    %s = load %scratch[0]
    %v = load %x[0]
    %y = add %s, %v
    store %x[0], 0.0
    return %y
  }
  func @add_to(%x: f64[::1], %a: f64) {
    accumulate %x[0], %a
  }
  func @augmented(%x: f64[::1], %dx: f64[::1], %a: f64) {
    accumulate %x[0], %a
  }
  func @reverse(%dx: f64[::1]) -> f64 {
    %d = load %dx[0]
    %twice = mul %d, 2.0
    store %dx[0], %twice
    %da = mul %d, 10.0
    return %da
  }
  func @forward(%x: f64[::1], %dx: f64[::1], %a: f64, %da: f64) {
    accumulate %x[0], %a
    %d = load %dx[0]
    %twice = mul %d, 2.0
    %new = fma %da, 10.0, %twice
    store %dx[0], %new
  }
  rule @add_to(active, active) forward @forward)";
  CHECK(gradient(text + " augmented @augmented reverse @reverse", {4}) == Numbers{22});
  // Such a forward rule cannot be transposed, so reverse mode has the body.
  CHECK(gradient(text, {4}) == Numbers{3});
  Prepared forward(text, signature(Mode::forward, "d:d"));
  CHECK(forward.call({forward.vector({4}), forward.vector({1})}).results[1].real == 22);

  Prepared inactive(text.substr(0, text.find("rule @")) + "rule @add_to inactive",
                    signature(Mode::forward, "d:d"));
  const auto outcome = inactive.call({inactive.vector({4}), inactive.vector({1})});
  REQUIRE(outcome.failure);
  CHECK(outcome.failure->message.find("inactive, but it writes") != std::string::npos);
}

TEST_CASE("rules: a derivative that used one is plain code, and can be differentiated again") {
  // The rule claims the slope x^3.
  const std::string text = R"(func @f(%x: f64) -> f64 {
    return %x
  }
  func @forward(%x: f64, %dx: f64) -> f64, f64 {
    %cube = pow %x, 3.0
    %dy = mul %cube, %dx
    return %x, %dy
  }
  rule @f(active) forward @forward)";
  for (const Mode mode : {Mode::forward, Mode::reverse}) {
    const Prepared first(text, signature(mode, mode == Mode::forward ? "d:d" : "a:a"));
    const std::string again = "func @g(%x: f64) -> f64 {\n%y, %slope = call @" +
                              first.program.entry + "(%x, 1.0)\nreturn %slope\n}\n" +
                              ir::print(first.program.module);
    CHECK(run(again, Mode::forward, "d:d", {2, 1}) == Numbers{8, 12});
    CHECK(run(again, Mode::reverse, "a:a", {2, 1}) == Numbers{8, 12});
  }
}

}  // namespace adjoin::testing
