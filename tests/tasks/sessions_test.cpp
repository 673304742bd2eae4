// Tasks together with the rest of a session: the host's threads, the heap, dispatch and fork.
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "runtime/sanitizer.h"
#include "tests/tasks/hosts.h"

namespace adjoin::testing {
namespace {

using Vector = std::vector<double>;

// The sum of `factor` times each square.
std::string squares(int factor) {
  return R"(func @f(%x: f64[::1]) -> f64 {
  %n = dim #0 %x
  %sum = for.parallel %i in 0 to %n carry(%acc = 0.0) {
    %v = load %x[%i]
    %square = mul %v, %v
    %term = mul %square, )" +
         std::to_string(factor) + R"(.0
    %next = add %acc, %term
    yield %next
  }
  return %sum
})";
}

// Of a function of 100 halves. It is empty if the call failed.
Vector gradient_of(const Thunk& thunk, const adjoin_call& call) {
  Vector x(100, 0.5);
  Vector dx(100);
  Array<1> primal = view(x);
  Array<1> shadow = view(dx);
  double seed = 1;
  double y = 0;
  return thunk({&primal, &shadow, &seed}, {&y}, call).status == ADJOIN_OK ? dx : Vector();
}

Thunk reverse_of(const Session& session, const std::string& text) {
  return session.method(text).thunk(ADJOIN_REVERSE, {ADJOIN_DUPLICATED}, {ADJOIN_ACTIVE});
}

TEST_CASE("sixteen of the host's threads compile and call in one session") {
  ThreadHost host;
  for (const Scheduling& scheduling : schedulings(host)) {
    std::atomic<int> right = 0;
    std::vector<std::jthread> threads;
    threads.reserve(16);
    for (int k = 0; k < 16; ++k) {
      threads.emplace_back([&, factor = 1 + (k % 4)] {
        const Thunk thunk = reverse_of(scheduling.session, squares(factor));
        for (int run = 0; run < 10; ++run) {
          if (gradient_of(thunk, host.call()) == Vector(100, factor)) ++right;
        }
      });
    }
    threads.clear();
    CHECK(right == 160);
    CHECK(scheduling.session.stats().compiled == 4);
  }
}

TEST_CASE("what tasks hold survives the collections that their garbage causes") {
  ThreadHost host;
  for (const Scheduling& scheduling : schedulings(host)) {
    INFO(scheduling.name);
    // It makes 400 MB of garbage.
    const Thunk thunk = reverse_of(scheduling.session, R"(layout @Box { value: f64, junk: i8[::1] }
func @f(%x: f64[::1]) -> f64 {
  %n = dim #0 %x
  %sum = for.parallel %i in 0 to %n carry(%acc = 0.0) {
    %v = load %x[%i]
    %box = call @wrap(%v)
    for %k in 0 to 20 {
      %junk = alloc 200000 : i8[::1]
      set "junk" %box, %junk
    }
    %back = get "value" %box
    %square = mul %back, %back
    %next = add %acc, %square
    yield %next
  }
  return %sum
}
func @wrap(%v: f64) -> @Box noinline {
  %box = new : @Box
  set "value" %box, %v
  return %box
})");
    CHECK(gradient_of(thunk, host.call()) == Vector(100, 1));
  }
}

TEST_CASE("a method that tasks call dynamically shares its reads and orders its locks") {
  struct Host : ThreadHost {
    const Session* session = nullptr;
  };
  static const std::string layouts = "layout @Shared { x: f64[::1], total: f64, guard: i64 }\n";
  const auto resolve = [](void* host, const char*, void* const*, std::size_t,
                          adjoin_method** method, void**) {
    *method =
        static_cast<Host*>(host)->session->raw_method(layouts + R"(func @grow(%s: @Shared) -> any {
  %x = get "x" %s
  %v = load %x[0]
  %factor = add %v, 0.5
  lock "guard" %s
  %old = get "total" %s
  %new = mul %old, %factor
  set "total" %s, %new
  unlock "guard" %s
  return zero:any
})");
    return 0;
  };
  Host host;
  for (const Scheduling& scheduling : schedulings(host, {.resolve = resolve})) {
    INFO(scheduling.name);
    host.session = &scheduling.session;
    attempt(adjoin_session_bind_type, scheduling.session.handle.get(), "Shared", &host).require();
    const Thunk thunk = reverse_of(scheduling.session, layouts + R"(func @f(%x: f64[::1]) -> f64 {
  %s = new : @Shared
  set "x" %s, %x
  set "total" %s, 1.0
  %boxed = cast %s : any
  for.parallel %i in 0 to 3000 { %nothing = dynamic "grow"(%boxed) }
  %r = get "total" %s
  return %r
})");
    Vector wanted(100);
    wanted[0] = 3000;
    CHECK(gradient_of(thunk, host.call()) == wanted);
  }
}

TEST_CASE("a long chain of futures needs no deep stack" *
          doctest::skip(ADJOIN_THREAD_SANITIZER != 0)) {
  const Session session = Session::with({.size = sizeof(adjoin_session_options), .threads = 1});
  const Thunk thunk = reverse_of(session, R"(func @f(%x: f64[::1]) -> f64 {
  %first = spawn @start()
  %last = for %i in 0 to 30000 carry(%before = %first) {
    %task = spawn @step(%before, %x, %i)
    yield %task
  }
  %r = wait %last
  return %r
}
func @start() -> f64 { return 0.0 }
func @step(%before: (i64, f64[]), %x: f64[::1], %i: i64) -> f64 {
  %sum = wait %before
  %place = rem %i, 100
  %v = load %x[%place]
  %next = add %sum, %v
  return %next
})");
  CHECK(gradient_of(thunk, {}) == Vector(100, 300));
}

// It is run by name under ThreadSanitizer, which must complain.
TEST_CASE("a racy program" * doctest::skip()) {
  ThreadHost host;
  const Thunk thunk = schedulings(host).front().session.primal(R"(func @f(%x: f64[::1]) {
  spawn @set(%x)
  spawn @set(%x)
  store %x[0], 2.0
}
func @set(%x: f64[::1]) { store %x[0], 1.0 })");
  Vector x(1);
  Array<1> array = view(x);
  for (int run = 0; run < 20; ++run) thunk({&array}, {}, host.call()).require();
}

TEST_CASE("the child of a fork runs tasks itself" * doctest::skip(ADJOIN_THREAD_SANITIZER != 0)) {
  const Session session = Session::with({.size = sizeof(adjoin_session_options), .threads = 4});
  const Thunk thunk = reverse_of(session, squares(1));
  REQUIRE(gradient_of(thunk, {}) == Vector(100, 1));
  const pid_t child = fork();
  if (child == 0) {
    const bool is_right = gradient_of(thunk, {}) == Vector(100, 1) &&
                          gradient_of(reverse_of(session, squares(2)), {}) == Vector(100, 2);
    _exit(is_right ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
}

}  // namespace
}  // namespace adjoin::testing
