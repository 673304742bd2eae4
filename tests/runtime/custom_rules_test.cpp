// Custom rules with the rest of the runtime: the caches, tapes, dynamic calls and a collector.
#include <cmath>

#include "tests/runtime/bundles.h"
#include "tests/runtime/moving_host.h"
#include "tests/runtime/scratch.h"

namespace adjoin::testing {
namespace {

// The identity, with two rules to choose from: their slopes are k and 100.
std::string identity(int k, const std::string& rule) {
  return R"(func @f(%x: f64) -> f64 {
  return %x
}
func @other(%x: f64, %dx: f64) -> f64, f64 {
  %dy = mul %dx, 100.0
  return %x, %dy
}
func @forward(%x: f64, %dx: f64) -> f64, f64 {
  %dy = mul %dx, )" +
         std::to_string(k) + ".0\n  return %x, %dy\n}\n" + rule;
}

const std::vector<std::pair<std::string, double>> versions{
    {identity(2, ""), 1},
    {identity(2, "rule @f(active) forward @forward"), 2},
    {identity(3, "rule @f(active) forward @forward"), 3},
    {identity(3, "rule @f(active) forward @other"), 100},
    {identity(3, "rule @f inactive"), 0}};

void bind(const Session& session, const char* name, double (*function)(double)) {
  attempt(adjoin_session_bind_function, session.handle.get(), name,
          reinterpret_cast<adjoin_function>(function))
      .require();
}

struct RuleBox {
  double value;
  Array<1> items;
};

// @grow makes a box of value^2 with the items doubled. Its rules claim 10 times the true slopes.
const std::string boxes = R"(layout @Box { value: f64, items: f64[::1] }
func @make(%value: f64, %item: f64) -> @Box noinline {
  %box = new : @Box
  %items = alloc 1 : f64[::1]
  store %items[0], %item
  set "value" %box, %value
  set "items" %box, %items
  return %box
}
func @item(%box: @Box) -> f64 {
  %items = get "items" %box
  %item = load %items[0]
  return %item
}
func @grow(%box: @Box) -> @Box {
  %v = get "value" %box
  %item = call @item(%box)
  %square = mul %v, %v
  %twice = add %item, %item
  %made = call @make(%square, %twice)
  return %made
}
func @slopes(%v: f64, %d: @Box) -> @Box {
  %dv = get "value" %d
  %ditem = call @item(%d)
  %slope = mul %v, 20.0
  %first = mul %slope, %dv
  %second = mul %ditem, 20.0
  %made = call @make(%first, %second)
  return %made
}
func @forward(%box: @Box, %dbox: @Box) -> @Box, @Box {
  %y = call @grow(%box)
  %v = get "value" %box
  %dy = call @slopes(%v, %dbox)
  return %y, %dy
}
func @augmented(%box: @Box, %dbox: @Box) -> @Box, @Box, any {
  %y = call @grow(%box)
  %dy = call @make(0.0, 0.0)
  %v = get "value" %box
  %kept = call @make(%v, 0.0)
  %boxed = cast %kept : any
  return %y, %dy, %boxed
}
func @reverse(%boxed: any, %dbox: @Box, %dy: @Box) {
  %kept = cast %boxed : @Box
  %v = get "value" %kept
  %terms = call @slopes(%v, %dy)
  %old = get "value" %dbox
  %term = get "value" %terms
  %new = add %old, %term
  set "value" %dbox, %new
  %into = get "items" %dbox
  %item = call @item(%terms)
  accumulate %into[0], %item
  set "value" %dy, 0.0
  %spent = get "items" %dy
  store %spent[0], 0.0
}
func @faulty(%box: @Box, %dbox: @Box) -> @Box, @Box {
  %y = call @grow(%box)
  %dy = new : @Box
  return %y, %dy
}
)";
const std::vector<std::string> box_rules{
    "rule @grow(active) forward @forward",
    "rule @grow(active) augmented @augmented reverse @reverse"};

// By the rules, its slope is 20 x + 20.
std::string using_grow(bool is_dynamic) {
  return std::string("func @f(%x: f64) -> f64 {\n  %box = call @make(%x, %x)\n") +
         (is_dynamic ? "%boxed = cast %box : any\n%made = dynamic \"grow\"(%boxed)\n"
                       "%grown = cast %made : @Box\n"
                     : "%grown = call @grow(%box)\n") +
         R"(set "value" %box, 0.0
  %v = get "value" %grown
  %item = call @item(%grown)
  %y = add %v, %item
  return %y
}
)";
}

}  // namespace

TEST_CASE("rules: a changed rule gives the new answer from memory, from disk and from a bundle") {
  Scratch scratch;
  const Session first = scratch.open();
  std::vector<Thunk> thunks;
  for (int round = 0; round < 2; ++round) {
    for (const auto& [text, slope] : versions) {
      CHECK(slope_at(thunks.emplace_back(gradient_of(first, text)), 5) == slope);
    }
    CHECK(first.stats().compiled == versions.size());
  }

  const Session second = scratch.open();
  for (const auto& [text, slope] : versions) CHECK(slope_at(gradient_of(second, text), 5) == slope);
  CHECK((second.stats().compiled == 0 && second.stats().disk_hits == versions.size()));

  const Session third;
  const Bundle bundle(third, pack({{"twice", thunks[1].handle.get()}}));
  CHECK(slope_at(bundle.thunk("twice"), 5) == 2);
  CHECK(third.stats().compiled == 0);
  for (const auto& [text, slope] : versions) CHECK(slope_at(gradient_of(third, text), 5) == slope);
  CHECK(third.stats().compiled == versions.size() - 1);
}

TEST_CASE("rules: code from disk calls the function that its own session has bound") {
  const std::string text = R"(func @f(%x: f64) -> f64 {
    %k = foreign "a slope, of sorts"(4.0) : f64
    %y = mul %k, %x
    return %y
  })";
  Scratch scratch;
  const Session first = scratch.open();
  bind(first, "a slope, of sorts", [](double x) { return x + 1; });
  CHECK(slope_at(gradient_of(first, text), 0) == 5);
  const Session second = scratch.open();
  bind(second, "a slope, of sorts", [](double x) { return -x; });
  CHECK(slope_at(gradient_of(second, text), 0) == -4);
  CHECK(second.stats().compiled == 0);
}

TEST_CASE("rules: objects and residuals survive a moving collector, and a tape is pulled twice") {
  for (const std::string& rule : box_rules) {
    for (const bool is_dynamic : {false, true}) {
      CAPTURE(rule);
      CAPTURE(is_dynamic);
      MovingHost host;
      host.bind("Box", {sizeof(RuleBox), {}, {offsetof(RuleBox, items)}});
      host.bind("f64[::1]", {sizeof(double)});
      host.on_resolve = [&](const std::string&, const std::vector<std::string>&) {
        return "func @target(%b: @Box) -> @Box {\n%r = call @grow(%b)\nreturn %r\n}\n" + boxes +
               rule;
      };
      const Method method = host.session.method(using_grow(is_dynamic) + boxes + rule);
      const Thunk forward = method.thunk(ADJOIN_AUGMENTED, {ADJOIN_ACTIVE}, {ADJOIN_ACTIVE});
      const Thunk pullback = method.thunk(ADJOIN_PULLBACK, {ADJOIN_ACTIVE}, {ADJOIN_ACTIVE});
      double x = 3;
      double y = 0;
      adjoin_tape* tape = nullptr;
      forward({&x}, {&tape, &y}, host.call()).require();
      CHECK(y == 15);
      for (double seed : {1.0, 2.0}) {
        host.collect();
        double slope = 0;
        pullback({&x, &seed, &tape}, {&slope}, host.call(ADJOIN_RETAIN_TAPE)).require();
        CHECK(slope == seed * 80);
      }
      adjoin_tape_drop(tape);
    }
  }
}

TEST_CASE("rules: a shadow that is wrong deep inside is an error") {
  const Session session;
  const Thunk thunk =
      session.method(using_grow(false) + boxes + "rule @grow(active) forward @faulty")
          .thunk(ADJOIN_FORWARD, {ADJOIN_DUPLICATED}, {ADJOIN_DUPLICATED});
  double x = 3;
  double y = 0;
  const Outcome outcome = thunk({&x, &x}, {&y, &y});
  CHECK(outcome.status == ADJOIN_INVALID_SHADOW);
  CHECK(outcome.says("a result of the rule for @grow"));
}

}  // namespace adjoin::testing
