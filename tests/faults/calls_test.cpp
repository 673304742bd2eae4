// Whichever allocation of a call fails, that is a status, nothing leaks, and the next call is
// right.
#include "tests/faults/sweep.h"
#include "tests/runtime/scratch.h"

namespace adjoin::testing {
namespace {

// Each is the sum of the cubes.
constexpr std::pair<const char*, const char*> sums_of_cubes[] = {
    {"objects", R"(layout @Link { value: f64, items: f64[::1], following: @Link }
func @f(%x: f64[::1]) -> f64 {
  %n = dim #0 %x
  %list = for %i in 0 to %n carry(%head = zero:@Link) {
    %v = load %x[%i]
    %link = call @link(%v, %head)
    yield %link
  }
  %sum = call @sum(%list)
  return %sum
}
func @link(%v: f64, %head: @Link) -> @Link noinline {
  %link = new : @Link
  %items = alloc 10000 : f64[::1]
  %square = mul %v, %v
  store %items[7], %square
  set "value" %link, %v
  set "items" %link, %items
  set "following" %link, %head
  return %link
}
func @sum(%link: @Link) -> f64 {
  %sum = try {
    %v = get "value" %link
    %items = get "items" %link
    %square = load %items[7]
    %following = get "following" %link
    %rest = call @sum(%following)
    %all = fma %v, %square, %rest
    yield %all
  } catch(%code, %error) {
    yield 0.0
  }
  return %sum
})"},
    {"checkpoints", R"(func @f(%x: f64[::1]) -> f64 {
  %n = dim #0 %x
  %state = alloc.zeroed 2 : f64[::1]
  for %i in 0 to %n {
    checkpoint
    %v = load %x[%i]
    %square = mul %v, %v
    store %state[1], %square
    %k = convert %square : i64
    %one = min %k, 1
    %back = load %state[%one]
    %old = load %state[0]
    %new = fma %v, %back, %old
    store %state[0], %new
  }
  %sum = load %state[0]
  return %sum
})"},
    {"a parallel loop", R"(func @f(%x: f64[::1]) -> f64 {
  %n = dim #0 %x
  %total = alloc.zeroed 1 : f64[::1]
  %guard = alloc.zeroed 1 : i64[::1]
  for.parallel %i in 0 to %n {
    %v = load %x[%i]
    %square = mul %v, %v
    lock %guard[0]
    %old = load %total[0]
    %new = fma %v, %square, %old
    store %total[0], %new
    unlock %guard[0]
  }
  %sum = load %total[0]
  return %sum
})"},
    {"tasks", R"(func @f(%x: f64[::1]) -> f64 {
  %sum = call @from(%x, 0)
  return %sum
}
func @from(%x: f64[::1], %i: i64) -> f64 {
  %n = dim #0 %x
  %done = ge %i, %n
  if %done {
    return 0.0
  }
  %j = add %i, 1
  %task = spawn @from(%x, %j)
  %v = load %x[%i]
  %square = mul %v, %v
  %rest = wait %task
  %sum = fma %v, %square, %rest
  return %sum
})"},
    {"an inner gradient", R"(func @f(%x: f64[::1]) -> f64 {
  %dx = make_zero %x
  %y, %gradient = autodiff.reverse @g "d:d"(%x, %dx, 0.25)
  %n = dim #0 %x
  %sum = for %i in 0 to %n carry(%acc = 0.0) {
    %v = load %dx[%i]
    %next = add %acc, %v
    yield %next
  }
  return %sum
}
func @g(%x: f64[::1]) -> f64 {
  %n = dim #0 %x
  %sum = for %i in 0 to %n carry(%acc = 0.0) {
    %v = load %x[%i]
    %square = mul %v, %v
    %next = fma %square, %square, %acc
    yield %next
  }
  return %sum
})"},
    {"dynamic calls", R"(layout @Box { value: f64 }
func @f(%x: f64[::1]) -> f64 {
  %n = dim #0 %x
  %sum = for %i in 0 to %n carry(%acc = 0.0) {
    %v = load %x[%i]
    %box = new : @Box
    set "value" %box, %v
    %any = cast %box : any
    %answer = dynamic "cube"(%any)
    %cube = get "value" %box
    %next = add %acc, %cube
    yield %next
  }
  return %sum
})"}};

constexpr std::string_view cube_in_place = R"(layout @Box { value: f64 }
func @cube(%box: @Box) -> any {
  %v = get "value" %box
  %square = mul %v, %v
  %cube = mul %v, %square
  set "value" %box, %cube
  return zero:any
})";

int resolve_cube(void* session, const char*, void* const*, std::size_t, adjoin_method** method,
                 void**) {
  return adjoin_method_create(static_cast<adjoin_session*>(session), cube_in_place.data(),
                              cube_in_place.size(), "cube.ir", nullptr, method, nullptr);
}

struct Cubes {
  Cubes(const std::string& directory, const char* text)
      : session(Session::with({.size = sizeof(adjoin_session_options),
                               .hooks = &hooks,
                               .cache_directory = directory.c_str(),
                               .threads = 3})),
        method(session.method(text)) {
    attempt(adjoin_session_bind_type, session.handle.get(), "Box", &hooks).require();
  }

  [[nodiscard]] Thunk thunk(adjoin_mode mode) const {
    return method.thunk(mode, {ADJOIN_DUPLICATED},
                        {mode == ADJOIN_FORWARD ? ADJOIN_DUPLICATED : ADJOIN_ACTIVE});
  }

  bool call(Attempt& attempt, const Thunk& thunk, const Pointers& arguments,
            const Pointers& results) const {
    const adjoin_call options{.size = sizeof options, .host = session.handle.get()};
    return attempt(adjoin_thunk_call, thunk.handle.get(), &options, arguments.data(),
                   arguments.size(), results.data(), results.size());
  }

  // Short of memory in that mode's call.
  void differentiate(adjoin_mode mode, Attempt& attempt) const {
    std::vector<double> x{1, 2, 3, 4, 5};
    std::vector<double> dx(5, mode == ADJOIN_FORWARD ? 1 : 0);
    Array<1> primal = view(x);
    Array<1> shadow = view(dx);
    double seed = 1;
    double y = 0;
    if (mode == ADJOIN_FORWARD) {
      double tangent = 0;
      if (!call(attempt, thunk(mode), {&primal, &shadow}, {&y, &tangent})) return;
      CHECK(tangent == 165);
    } else if (mode == ADJOIN_REVERSE) {
      if (!call(attempt, thunk(mode), {&primal, &shadow, &seed}, {&y})) return;
    } else {
      Attempt ample;
      adjoin_tape* tape = nullptr;
      if (!call(mode == ADJOIN_AUGMENTED ? attempt : ample, thunk(ADJOIN_AUGMENTED),
                {&primal, &shadow}, {&tape, &y})) {
        CHECK((tape == nullptr && y == 0 && dx == std::vector<double>(5)));
        return;
      }
      const std::shared_ptr<adjoin_tape> held(tape, adjoin_tape_drop);
      if (!call(mode == ADJOIN_PULLBACK ? attempt : ample, thunk(ADJOIN_PULLBACK),
                {&primal, &shadow, &seed, &tape}, {})) {
        return;
      }
    }
    CHECK(y == 225);
    if (mode != ADJOIN_FORWARD) CHECK(dx == std::vector<double>{3, 12, 27, 48, 75});
  }

  adjoin_hooks hooks{.size = sizeof hooks, .resolve = resolve_cube};
  Session session;
  Method method;
};

TEST_CASE("any allocation of a call may fail") {
  const Folder cache;
  for (const auto& [name, text] : sums_of_cubes) {
    for (const adjoin_mode mode :
         {ADJOIN_FORWARD, ADJOIN_REVERSE, ADJOIN_AUGMENTED, ADJOIN_PULLBACK}) {
      INFO(std::string(name), " in mode ", mode);
      Sweep{.most = 100}([&](Attempt& attempt) {
        const Cubes cubes(cache.path, text);
        Attempt ample;
        // Linking a dynamic call's method would run LLVM.
        if (std::string_view(name) == "dynamic calls") cubes.differentiate(mode, ample);
        cubes.differentiate(mode, attempt);
        cubes.differentiate(mode, ample);
      });
    }
  }
}

// In a process of its own, where oneTBB has no thread yet.
TEST_CASE("tasks run even if no thread can be started" * doctest::skip()) {
  const LeaksAllowed in_tbb;
  const Cubes cubes("", sums_of_cubes[3].second);
  Attempt ample;
  starve_tbb(true);
  cubes.differentiate(ADJOIN_REVERSE, ample);
  starve_tbb(false);
  cubes.differentiate(ADJOIN_REVERSE, ample);
}

}  // namespace
}  // namespace adjoin::testing
