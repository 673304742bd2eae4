// The cache, threads, small stacks, and how long things live.
#include <pthread.h>

#include <atomic>
#include <functional>
#include <thread>

#include "tests/runtime/client.h"

namespace adjoin::testing {
namespace {

const std::string pick = R"(func @f(%x: f64[::1], %i: i64) -> f64 {
  %v = load %x[%i]
  %y = mul %v, %v
  return %y
})";
const Activities pick_activities{ADJOIN_DUPLICATED, ADJOIN_CONST};

void on_small_thread(std::function<void()> work) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 96 << 10);
  pthread_t thread{};
  const auto start = [](void* job) -> void* {
    CHECK_NOTHROW((*static_cast<std::function<void()>*>(job))());
    return nullptr;
  };
  REQUIRE(pthread_create(&thread, &attributes, start, &work) == 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

struct Picked {
  std::vector<double> x{3};
  std::vector<double> dx{0};
  Array<1> primal = view(x);
  Array<1> shadow = view(dx);
  std::int64_t index = 0;
  double seed = 1;
  double y = 0;
  adjoin_tape* tape = nullptr;

  void record(const Thunk& augmented) {
    augmented({&primal, &shadow, &index}, {&tape, &y}).require();
  }
  adjoin_status pull(const Thunk& pullback, std::uint64_t flags = 0) {
    return pullback({&primal, &shadow, &index, &seed, &tape}, {}, {.flags = flags}).status;
  }
};

}  // namespace

TEST_CASE("methods that differ only in their lines share code, and report their own") {
  const Session session;
  Picked p;
  p.index = 1;
  CHECK(session.primal(pick)({&p.primal, &p.index}, {&p.y}).lines() == std::vector{2});
  CHECK(session.primal("\n\n" + pick)({&p.primal, &p.index}, {&p.y}).lines() == std::vector{4});
  CHECK((session.stats().compiled == 1 && session.stats().memory_hits == 1));
  static_cast<void>(session.method(pick).thunk(ADJOIN_PRIMAL, {}, {}, ADJOIN_STRICT));
  CHECK(session.stats().compiled == 2);
}

TEST_CASE("threads that ask for one thunk compile it once, between the blocking hooks") {
  static std::atomic<int> blocked;
  static std::atomic<int> entered;
  const Session session({.enter_blocking = [](void*) { ++blocked, ++entered; },
                         .leave_blocking = [](void*) { --blocked; }});
  {
    std::vector<std::jthread> threads(6);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        const Thunk run =
            session.method(pick).thunk(ADJOIN_REVERSE, pick_activities, {ADJOIN_ACTIVE});
        Picked p;
        for (int k = 0; k < 100; ++k)
          run({&p.primal, &p.shadow, &p.index, &p.seed}, {&p.y}).require();
        CHECK(p.dx.front() == 600);
      });
    }
  }
  CHECK((session.stats().compiled == 1 && session.stats().memory_hits == 5));
  CHECK((entered > 0 && blocked == 0));
}

TEST_CASE("a tape is pulled back once, by its own signature, with its own shadows") {
  const Session session;
  const Method method = session.method(pick);
  const Thunk pullback = method.thunk(ADJOIN_PULLBACK, pick_activities, {ADJOIN_ACTIVE});
  Picked p;
  p.record(method.thunk(ADJOIN_AUGMENTED, pick_activities, {ADJOIN_ACTIVE}));
  CHECK(p.pull(method.thunk(ADJOIN_PULLBACK, pick_activities, {ADJOIN_ACTIVE}, ADJOIN_STRICT)) ==
        ADJOIN_TAPE_MISMATCH);
  CHECK(p.pull(Session().method(pick).thunk(ADJOIN_PULLBACK, pick_activities, {ADJOIN_ACTIVE})) ==
        ADJOIN_TAPE_MISMATCH);
  p.shadow = view(p.x);
  CHECK(p.pull(pullback) == ADJOIN_INVALID_SHADOW);
  p.shadow = view(p.dx);
  p.x.front() = -1;
  CHECK(p.pull(pullback, ADJOIN_RETAIN_TAPE) == ADJOIN_OK);

  std::atomic<int> succeeded = 0;
  {
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] { succeeded += p.pull(pullback) == ADJOIN_OK ? 1 : 0; });
    }
  }
  CHECK(succeeded == 1);
  CHECK(p.dx.front() == 12);
  CHECK(p.pull(pullback) == ADJOIN_TAPE_SPENT);
  adjoin_tape_drop(p.tape);
}

TEST_CASE("a returned array outlives its call and its session") {
  Array<1> made;
  double x = 2.5;
  Session()
      .primal(R"(func @f(%x: f64) -> f64[::1] {
    %a = alloc.zeroed 100000 : f64[::1]
    store %a[7], %x
    return %a
  })")({&x}, {&made})
      .require();
  CHECK(doubles(made)[7] == 2.5);
  adjoin_array_release(made.owner);
}

TEST_CASE("a tape keeps an argument that Adjoin made, after the host has released it") {
  const Session session;
  const Thunk filled = session.primal(R"(func @f(%x: f64) -> f64[::1] {
    %a = alloc 1 : f64[::1]
    store %a[0], %x
    return %a
  })");
  Picked p;
  filled({p.x.data()}, {&p.primal}).require();
  const Method method = session.method(pick);
  p.record(method.thunk(ADJOIN_AUGMENTED, pick_activities, {ADJOIN_ACTIVE}));
  adjoin_array_release(p.primal.owner);
  for (int k = 0; k < 1000; ++k) {
    Array<1> other;
    filled({&p.seed}, {&other}).require();
    adjoin_array_release(other.owner);
  }
  CHECK(doubles(p.primal).front() == 3);
  CHECK(p.pull(method.thunk(ADJOIN_PULLBACK, pick_activities, {ADJOIN_ACTIVE})) == ADJOIN_OK);
  adjoin_tape_drop(p.tape);
}

TEST_CASE("a hook may release the thunk and the session that are running it") {
  static Thunk running;
  running =
      Session({.call = [](void*, const char*, void* const*, std::size_t, void* result, void**) {
        running = {};
        *static_cast<std::int64_t*>(result) = 41;
        return 0;
      }}).primal("func @f() -> i64 {\n%x = host \"release\"() : i64\n%y = add %x, 1\nreturn %y\n}");
  std::int64_t y = 0;
  running({}, {&y}).require();
  CHECK(y == 42);
}

TEST_CASE("runaway recursion is an error, on any thread") {
  const Thunk run = Session().primal(R"(func @f(%n: i64) -> i64 {
    %done = eq %n, 0
    if %done {
      return 0
    }
    %less = sub %n, 1
    %rest = call @f(%less)
    %sum = add %rest, %n
    return %sum
  })");
  const auto check = [&] {
    std::int64_t n = -1;
    std::int64_t sum = 0;
    CHECK(run({&n}, {&sum}).status == ADJOIN_STACK_OVERFLOW);
    n = 100;
    run({&n}, {&sum}).require();
    CHECK(sum == 5050);
  };
  check();
  on_small_thread(check);
}

TEST_CASE("the deepest nesting compiles on a small thread") {
  std::string text = "func @f(%x: f64[::1], %n: i64) {\n";
  for (int depth = 0; depth < 990; ++depth) {
    const std::string name = std::to_string(depth);
    text.append("%c")
        .append(name)
        .append(" = gt %n, ")
        .append(name)
        .append("\nif %c")
        .append(name)
        .append(" {\n");
  }
  text += "store %x[0], 7.0\n";
  for (int depth = 0; depth <= 990; ++depth) text += "}\n";
  Picked p;
  p.index = 1000;
  on_small_thread([&] { Session().primal(text)({&p.primal, &p.index}, {}).require(); });
  CHECK(p.x.front() == 7);
}

TEST_CASE("hooks, flags and layouts that contradict each other are refused") {
  adjoin_session* made = nullptr;
  constexpr std::size_t size = sizeof(adjoin_session_options);
  const adjoin_hooks half{.size = sizeof half, .root = [](void*, adjoin_roots*) {}};
  for (const adjoin_session_options& options :
       {adjoin_session_options{size, &half}, {size, nullptr, nullptr, ADJOIN_OBJECTS_MOVE}, {}}) {
    CHECK(attempt(adjoin_session_create, &options, &made).status == ADJOIN_MISUSE);
  }
  const Session session;
  static_cast<void>(session.method("layout @A { x: f64 }\n" + pick));
  const std::string other = "layout @A { x: f32 }\n" + pick;
  adjoin_method* method = nullptr;
  const Outcome outcome = attempt(adjoin_method_create, session.handle.get(), other.data(),
                                  other.size(), "b", nullptr, &method);
  CHECK((outcome.status == ADJOIN_INVALID_IR && outcome.says("@A")));
}

}  // namespace adjoin::testing
