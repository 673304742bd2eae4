// The gradient of critical sections and atomics is that of the order in which they really ran.
#include <algorithm>
#include <cmath>
#include <mutex>
#include <ranges>
#include <utility>

#include "tests/support/random.h"
#include "tests/tasks/hosts.h"

namespace adjoin::testing {
namespace {

using Vector = std::vector<double>;

struct Exclusion {
  std::string name;
  std::string enter;
  std::string leave;
};

const std::vector<Exclusion> exclusions{
    {"Adjoin's lock", "lock %words[0]", "unlock %words[0]"},
    {"the host's lock", "lock.host %mutex", "unlock.host %mutex"},
    {"a spin lock", R"(while {
         %found, %got = atomic_cas.acquire %words[0], 0, 1
         %again = not %got
         yield %again
       })",
     "atomic_store.release %words[0], 0"},
};

// The idle work gives other threads time to start, so that runs differ in their order.
std::string chain(const Exclusion& exclusion) {
  return R"(func @f(%x: f64[::1], %y: f64[::1], %order: i64[::1], %mutex: i64) -> f64 {
  %n = dim #0 %x
  %words = alloc.zeroed 2 : i64[::1]
  %state = alloc.zeroed : f64[]
  for.parallel %i in 0 to %n {
    %a = load %x[%i]
    %b = load %y[%i]
    %late = for %k in 0 to 300 carry(%v = 1.0) {
      %w = cos %v
      yield %w
    }
    %is_sane = lt %late, 2.0
    check #256 "unreached" %is_sane
    )" + exclusion.enter +
         R"(
    %s = load %state[]
    %next = fma %s, %a, %b
    store %state[], %next
    %place = load %words[1]
    store %order[%place], %i
    %after = add %place, 1
    store %words[1], %after
    )" + exclusion.leave +
         R"(
  }
  %r = load %state[]
  return %r
})";
}

class ChainRun {
 public:
  static constexpr std::size_t size = 40;

  explicit ChainRun(const Method& method)
      : augmented_(method.thunk(ADJOIN_AUGMENTED, activities_, {ADJOIN_ACTIVE})),
        pullback_(method.thunk(ADJOIN_PULLBACK, activities_, {ADJOIN_ACTIVE})) {
    Random random(2);
    for (std::size_t k = 0; k < size; ++k) {
      x_[k] = 1 + (random.real() / 8);
      y_[k] = random.real();
    }
  }

  // Gives whether the gradient is that of the order which was noted.
  bool run(ThreadHost& host, bool pulls_back_alone) {
    Vector dx(size);
    Vector dy(size);
    std::array arrays{view(x_), view(dx), view(y_), view(dy), view(order)};
    void* mutex = &mutex_;
    Pointers arguments{arrays.data(), &arrays[1], &arrays[2], &arrays[3], &arrays[4], &mutex};
    adjoin_tape* tape = nullptr;
    double value = 0;
    double seed = 1;
    augmented_(arguments, {&tape, &value}, host.call()).require();
    arguments.insert(arguments.end(), {&seed, &tape});
    host.refuses = pulls_back_alone;
    pullback_(arguments, {}, host.call()).require();
    host.refuses = false;
    adjoin_tape_drop(tape);

    Vector before(size);
    double state = 0;
    for (const std::int64_t i : order) before[i] = std::exchange(state, (state * x_[i]) + y_[i]);
    double weight = 1;
    double error = std::abs(value - state);
    for (const std::int64_t i : std::views::reverse(order)) {
      error += std::abs(dy[i] - weight) + std::abs(dx[i] - (weight * before[i]));
      weight *= x_[i];
    }
    return error < 1e-9;
  }

  std::vector<std::int64_t> order = std::vector<std::int64_t>(size);

 private:
  const Activities activities_{ADJOIN_DUPLICATED, ADJOIN_DUPLICATED, ADJOIN_CONST, ADJOIN_CONST};
  Thunk augmented_;
  Thunk pullback_;
  Vector x_ = Vector(size);
  Vector y_ = Vector(size);
  std::mutex mutex_;
};

TEST_CASE("a critical section that does not commute is reversed in the order that it ran") {
  ThreadHost host;
  for (const Scheduling& scheduling : schedulings(host)) {
    for (const Exclusion& exclusion : exclusions) {
      INFO(exclusion.name, " on ", scheduling.name);
      ChainRun runs(scheduling.session.method(chain(exclusion)));
      const bool is_hosts = scheduling.name == "the host's threads";
      int right = 0;
      int shuffled = 0;
      const int count = is_hosts ? 2000 : 1000;
      for (int run = 0; run < count; ++run) {
        right += runs.run(host, run >= 1000) ? 1 : 0;
        shuffled += std::ranges::is_sorted(runs.order) ? 0 : 1;
      }
      CHECK(right == count);
      if (is_hosts) CHECK(shuffled > 0);
    }
  }
}

TEST_CASE("an atomic max of a field has the derivative of whichever side wins") {
  const Session session;
  const Method method = session.method(R"(layout @Peak { count: i64, height: f64 }
func @f(%peak: @Peak, %x: f64) -> f64 {
  %old, %new = atomic_max "height" %peak, %x
  %square = mul %new, %new
  return %square
})");
  struct Peak {
    std::int64_t count;
    double height;
  };
  const auto heap = session.heap();
  const auto make = [&](double height) {
    Peak* peak = nullptr;
    attempt(adjoin_heap_allocate, heap.get(), "Peak", nullptr, 0, &peak).require();
    peak->height = height;
    return peak;
  };
  // A tie leaves the field as it was.
  for (double x : {1.0, 2.0, 3.0}) {
    INFO(x);
    const bool wins = x > 2;
    Peak* peak = make(2);
    Peak* shadow = make(10);
    double seed = 1;
    double y = 0;
    double dx = 0;
    method
        .thunk(ADJOIN_REVERSE, {ADJOIN_DUPLICATED, ADJOIN_ACTIVE}, {ADJOIN_ACTIVE})(
            {&peak, &shadow, &x, &seed}, {&y, &dx}, {.heap = heap.get()})
        .require();
    CHECK(y == (wins ? 9 : 4));
    CHECK(peak->height == (wins ? 3 : 2));
    CHECK(dx == (wins ? 10 + 6 : 0));
    CHECK(shadow->height == (wins ? 0 : 10 + 4));

    peak = make(2);
    shadow = make(10);
    dx = 100;
    double dy = 0;
    method
        .thunk(ADJOIN_FORWARD, {ADJOIN_DUPLICATED, ADJOIN_DUPLICATED}, {ADJOIN_DUPLICATED})(
            {&peak, &shadow, &x, &dx}, {&y, &dy}, {.heap = heap.get()})
        .require();
    CHECK(dy == (wins ? 600 : 40));
    CHECK(shadow->height == (wins ? 100 : 10));
  }
}

}  // namespace
}  // namespace adjoin::testing
