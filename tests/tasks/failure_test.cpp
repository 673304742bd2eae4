// What is refused, and how a call with tasks fails.
#include <algorithm>
#include <mutex>

#include "tests/support/modules.h"
#include "tests/tasks/hosts.h"

namespace adjoin::testing {
namespace {

using Vector = std::vector<double>;

// Line 3 fails where `%i` is 37, and the siblings then wait for ever, unless they are cancelled.
const std::string item =
    R"(func @item(%x: f64[::1], %words: i64[::1], %mutex: i64, %i: i64) -> f64 noinline {
  %is_good = ne %i, 37
  ENTER
  check #300 "item {} is bad" %is_good, %i
  LEAVE
  %v = load %x[0]
  %square = mul %v, %v
  return %square
})";

const std::string in_loop =
    R"(func @f(%x: f64[::1], %words: i64[::1], %mutex: i64, %n: i64) -> f64 {
  %sum = for.parallel %i in 0 to %n carry(%acc = 0.0) {
    %v = call @item(%x, %words, %mutex, %i)
    %next = add %acc, %v
    yield %next
  }
  return %sum
}
)";

const std::string in_tasks =
    R"(func @f(%x: f64[::1], %words: i64[::1], %mutex: i64, %n: i64) -> f64 {
  %tasks = alloc %n : (i64, f64[])[::1]
  for %i in 0 to %n { %task = spawn @item(%x, %words, %mutex, %i)
    store %tasks[%i], %task }
  %sum = for %k in 0 to %n carry(%acc = 0.0) { %started = load %tasks[%k]
    %v = wait %started
    %next = add %acc, %v
    yield %next }
  return %sum }
)";

std::string guarded_by(std::string text, const std::string& enter, const std::string& leave) {
  text.replace(text.find("ENTER"), 5, enter);
  return text.replace(text.find("LEAVE"), 5, leave);
}

TEST_CASE("an error in one task reaches the caller once, and leaves nothing held") {
  const std::vector<std::pair<std::string, std::string>> guards{
      {"lock %words[0]", "unlock %words[0]"},
      {"lock.host %mutex", "unlock.host %mutex"},
      {"while { %was = atomic_exchange %words[1], 1\n%again = eq %was, 1\nyield %again }",
       "atomic_store %words[1], 0"}};
  ThreadHost host;
  std::mutex mutex;
  for (const Scheduling& scheduling : schedulings(host)) {
    for (const std::string& launcher : {in_loop, in_tasks}) {
      for (const auto& [enter, leave] : guards) {
        INFO(scheduling.name, ", ", enter, ", ", launcher);
        const Thunk thunk =
            scheduling.session.method(launcher + guarded_by(item, enter, leave))
                .thunk(ADJOIN_REVERSE,
                       {ADJOIN_DUPLICATED, ADJOIN_CONST, ADJOIN_CONST, ADJOIN_CONST},
                       {ADJOIN_ACTIVE});
        Vector x{3};
        Vector dx{1};
        std::vector<std::int64_t> words(2);
        std::array arrays{view(x), view(dx), view(words)};
        void* address = &mutex;
        double seed = 1;
        double y = 0;
        const auto run = [&](std::int64_t n) {
          return thunk({arrays.data(), &arrays[1], &arrays[2], &address, &n, &seed}, {&y},
                       host.call());
        };
        const Outcome outcome = run(60);
        CHECK(outcome.status == ADJOIN_PROGRAM_FAILED);
        CHECK(outcome.code() == 300);
        CHECK(outcome.message() == "item 37 is bad");
        CHECK(std::ranges::count(outcome.lines(), 3) == 1);
        CHECK(words[0] == 0);
        CHECK(host.locks_held == 0);
        CHECK(host.tape_bytes == 0);
        CHECK(host.waited == host.spawned);
        CHECK(dx[0] == 1);

        words[1] = 0;
        run(30).require();
        CHECK(dx[0] == 1 + (30 * 6));
      }
    }
  }
}

TEST_CASE("the host can interrupt tasks that wait for ever") {
  ThreadHost host;
  for (const Scheduling& scheduling : schedulings(host)) {
    INFO(scheduling.name);
    const Thunk thunk = scheduling.session.primal(R"(func @f(%word: i64[::1]) {
  %task = spawn @take(%word)
  for.parallel %i in 0 to 10 { call @take(%word) }
}
func @take(%word: i64[::1]) { lock %word[0] })");
    std::vector<std::int64_t> taken{1};
    Array<1> word = view(taken);
    host.safepoints_left = 20;
    CHECK(thunk({&word}, {}, host.call()).status == ADJOIN_INTERRUPTED);
    host.safepoints_left = -1;
    taken[0] = 0;
    thunk({&word}, {}, host.call()).require();
    CHECK(taken[0] == 0);
  }
}

TEST_CASE("the host can interrupt a pullback while tasks are parked") {
  ThreadHost host;
  for (const Scheduling& scheduling : schedulings(host)) {
    INFO(scheduling.name);
    const Method method = scheduling.session.method(R"(func @f(%x: f64) -> f64 {
  %word = alloc.zeroed : i64[]
  %state = alloc.zeroed : f64[]
  for.parallel %i in 0 to 4 {
    for %turn in 0 to 3 {
      lock %word[]
      %old = load %state[]
      %new = for %k in 0 to 600000 carry(%v = %old) {
        %next = fma %v, 0.5, %x
        yield %next
      }
      store %state[], %new
      unlock %word[]
    }
  }
  %r = load %state[]
  return %r
})");
    double x = 1;
    double y = 0;
    double seed = 1;
    adjoin_tape* tape = nullptr;
    method.thunk(ADJOIN_AUGMENTED, {ADJOIN_ACTIVE}, {ADJOIN_ACTIVE})({&x}, {&tape, &y}, host.call())
        .require();
    host.safepoints_left = 0;
    const Outcome outcome = method.thunk(ADJOIN_PULLBACK, {ADJOIN_ACTIVE}, {ADJOIN_ACTIVE})(
        {&x, &seed, &tape}, {&y}, host.call());
    CHECK(outcome.status == ADJOIN_INTERRUPTED);
    host.safepoints_left = -1;
    adjoin_tape_drop(tape);
    CHECK(host.tape_bytes == 0);
    CHECK(host.waited == host.spawned);
  }
}

TEST_CASE("a carried value that is no reduction is refused at the line that shows it") {
  const Session session;
  for (const std::string body :
       {"%next = sin %acc", "%next = sub %v, %acc", "%next = add %acc, %acc",
        "%next = fma %acc, %v, %v", "store %x[%i], %acc\n%next = add %acc, %v"}) {
    INFO(body);
    const Thunk thunk = session.primal(R"(func @f(%x: f64[::1]) -> f64 {
  %n = dim #0 %x
  %r = for.parallel %i in 0 to %n carry(%acc = 1.0) {
    %v = load %x[%i]
    %c = gt %v, 0.0
    )" + body + "\nyield %next }\nreturn %r }");
    Vector x{1, 2};
    Array<1> array = view(x);
    double y = 0;
    const Outcome outcome = thunk({&array}, {&y});
    CHECK(outcome.status == ADJOIN_UNSUPPORTED);
    CHECK(outcome.says("Make the loop serial"));
    CHECK(outcome.lines() == std::vector{6});
  }
}

TEST_CASE("a sum of integers overflows even if no chunk's does") {
  ThreadHost host;
  for (const Scheduling& scheduling : schedulings(host)) {
    const Thunk thunk = scheduling.session.primal(R"(func @f(%term: i64) -> i64 {
  %r = for.parallel %i in 0 to 4 carry(%acc = 0) {
    %next = add.checked %acc, %term
    yield %next
  }
  return %r
})");
    std::int64_t term = std::int64_t{1} << 61;
    std::int64_t sum = 0;
    CHECK(thunk({&term}, {&sum}, host.call()).code() == ADJOIN_CODE_OVERFLOW);
  }
}

TEST_CASE("a failure that is caught stops the loop") {
  ThreadHost host;
  for (const Scheduling& scheduling : schedulings(host)) {
    const Method method = scheduling.session.method(R"(func @f(%x: f64, %n: i64) -> f64 {
  %r = try {
    %sum = for.parallel %i in 0 to %n carry(%acc = 0.0) {
      %is_early = lt %i, 5
      check #300 "too far" %is_early
      %next = add %acc, %x
      yield %next
    }
    yield %sum
  } catch(%code, %value) {
    yield %x
  }
  return %r
})");
    double x = 2;
    std::int64_t n = 10'000'000'000;
    double seed = 1;
    double y = 0;
    adjoin_tape* tape = nullptr;
    const Activities activities{ADJOIN_ACTIVE, ADJOIN_CONST};
    method.thunk(ADJOIN_AUGMENTED, activities, {ADJOIN_ACTIVE})({&x, &n}, {&tape, &y}, host.call())
        .require();
    CHECK(y == 2);
    CHECK(host.tape_bytes < 200'000'000);
    method
        .thunk(ADJOIN_PULLBACK, activities, {ADJOIN_ACTIVE})({&x, &n, &seed, &tape}, {&y},
                                                             host.call())
        .require();
    CHECK(y == 1);
    adjoin_tape_drop(tape);
  }
}

TEST_CASE("inactive code cannot wait for a task that is differentiated") {
  const Session session;
  const Thunk thunk = session
                          .method(R"(func @f(%x: f64) -> f64 {
  %task = spawn @nothing()
  call @join(%task)
  return %x
}
func @nothing() { }
func @join(%task: i64) { wait %task }
rule @join inactive)")
                          .thunk(ADJOIN_REVERSE, {ADJOIN_ACTIVE}, {ADJOIN_ACTIVE});
  double x = 1;
  const Outcome outcome = thunk({&x, &x}, {&x, &x});
  CHECK(outcome.status == ADJOIN_UNSUPPORTED);
  CHECK(outcome.lines().front() == 7);
}

TEST_CASE("misused locks are errors") {
  const Session session;
  std::vector<std::int64_t> words(1);
  Array<1> array = view(words);
  const auto run = [&](const std::string& body) {
    return session.primal("func @f(%w: i64[::1]) {\n" + body + "\n}")({&array}, {});
  };
  CHECK(run("unlock %w[0]").says("does not hold"));
  CHECK(run("lock.host 5").says("no `try_lock` hook"));
  CHECK(run("lock %w[1]").code() == ADJOIN_CODE_BOUNDS);
  CHECK(run("atomic_add %w[1], 1").code() == ADJOIN_CODE_BOUNDS);
  CHECK(run("wait 12345").status == ADJOIN_OK);
}

TEST_CASE("malformed tasks and atomics are refused when they are read") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"for.parallel ^l %i in 0 to 9 { break ^l }", "cannot leave a parallel loop"},
      {"for.parallel %i in 0 to 9 { return }", "cannot leave a parallel loop"},
      {"for ^o %j in 0 to 9 { for.parallel %i in 0 to 9 { continue ^o } }", "cannot leave"},
      {"for.parallel.down %i in 0 to 9 { }", "does not take `.down`"},
      {"lock %x[0]", "keeps its state in an i64"},
      {"lock.host 1.5", "needs an object"},
      {"atomic_add %x[0], 1", "needs f64"},
      {"atomic_load.release %x[0]", "does not take `.release`"},
      {"atomic_add.relaxed.acquire %x[0], 1.0", "contradict"},
      {"atomic_load \"name\" %x", "needs i64"},
      {"wait 1.5", "needs what `spawn` gave"},
      {"spawn @f()", "passes 0 arguments"},
  };
  for (const auto& [body, words] : cases) {
    const std::string said = complaint("func @f(%x: f64[::1]) {\n" + body + "\n}");
    CHECK_MESSAGE(said.find(words) != std::string::npos, body, ": ", said);
  }
}

}  // namespace
}  // namespace adjoin::testing
