// Tasks under a collector that moves everything whenever it may.
#include "tests/runtime/moving_host.h"

namespace adjoin::testing {
namespace {

// The product of the elements, each passed in a new box to a task that multiplies under a lock.
const std::string task_program = R"(layout @Box { value: f64, guard: i64 }
func @f(%x: f64[::1]) -> f64 {
  %total = new : @Box
  set "value" %total, 1.0
  %a = spawn @part(%x, %total, 0)
  %b = spawn @part(%x, %total, 2)
  wait %b
  wait %a
  %r = get "value" %total
  return %r
}
func @part(%x: f64[::1], %total: @Box, %low: i64) {
  %high = add %low, 2
  for.parallel %i in %low to %high {
    %v = load %x[%i]
    lock "guard" %total
    %box = call @wrap(%v)
    %factor = get "value" %box
    %old = get "value" %total
    %new = mul %old, %factor
    set "value" %total, %new
    unlock "guard" %total
  }
}
func @wrap(%v: f64) -> @Box noinline {
  %box = new : @Box
  set "value" %box, %v
  return %box
})";

TEST_CASE("tasks' arguments, tapes and locks follow their objects, and any hook may fail") {
  MovingHost host;
  host.bind("Box", {16});
  const Method method = host.session.method(task_program);
  const Thunk augmented = method.thunk(ADJOIN_AUGMENTED, {ADJOIN_DUPLICATED}, {ADJOIN_ACTIVE});
  const Thunk pullback = method.thunk(ADJOIN_PULLBACK, {ADJOIN_DUPLICATED}, {ADJOIN_ACTIVE});
  Array<1>& x = host.make_doubles({2, 3, 5, 7});
  Array<1>& dx = host.make_doubles({0, 0, 0, 0});
  adjoin_tape* tape = nullptr;
  double y = 0;
  int failures = 0;
  for (;; ++failures) {
    host.hooks_until_failure = failures;
    if (augmented({&x, &dx}, {&tape, &y}, host.call()).status == ADJOIN_OK) break;
    CHECK(host.roots.empty());
    CHECK(host.tape_bytes == 0);
  }
  CHECK(failures >= 10);
  host.hooks_until_failure = -1;
  host.collect();
  double seed = 1;
  pullback({&x, &dx, &seed, &tape}, {}, host.call()).require();
  adjoin_tape_drop(tape);
  CHECK(y == 210);
  CHECK(doubles(dx) == std::vector<double>{105, 70, 42, 30});
  CHECK(host.roots.empty());
}

}  // namespace
}  // namespace adjoin::testing
