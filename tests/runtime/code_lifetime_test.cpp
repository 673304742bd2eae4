// Code that a call asks for as it runs is stored like any other, and none is unloaded while needed.
#include <sys/mman.h>

#include <atomic>
#include <thread>

#include "tests/runtime/bundles.h"
#include "tests/runtime/scratch.h"

namespace adjoin::testing {
namespace {

const std::string box = "layout @Box { value: f64 }\n";

const std::string caller = box + R"(func @f(%x: f64) -> f64 {
  %box = new : @Box
  set "value" %box, %x
  %operand = cast %box : any
  %answer = dynamic "square"(%operand)
  %result = cast %answer : @Box
  %y = get "value" %result
  return %y
})";

const std::string square = box + R"(func @square(%box: @Box) -> @Box {
  %x = get "value" %box
  %y = mul %x, %x
  set "value" %box, %y
  return %box
})";

// Unloads whenever it is asked for a method.
struct Host {
  static int resolve(void* host, const char*, void* const*, std::size_t, adjoin_method** method,
                     void**) {
    const Session& session = static_cast<Host*>(host)->session;
    adjoin_session_unload(session.handle.get());
    *method = session.raw_method(square);
    return 0;
  }

  explicit Host(Scratch& scratch) : session(scratch.open({.resolve = resolve})) {
    static char box_type;
    attempt(adjoin_session_bind_type, session.handle.get(), "Box", &box_type).require();
  }

  double slope(const Thunk& gradient) {
    double x = 3;
    double seed = 1;
    double y = 0;
    double dx = 0;
    gradient({&x, &seed}, {&y, &dx}, {.host = this}).require();
    return dx;
  }

  Session session;
};

// Copies a[0] to b[1] and then reads a[1], so it matters whether they are one array.
const std::string copier = R"(func @f(%a: f64[:], %b: f64[:]) -> f64 {
  %first = load %a[0]
  store %b[1], %first
  %second = load %a[1]
  return %second
})";

double copy_within(const Thunk& thunk) {
  std::vector<double> x{5, 7};
  Array<1> both = view(x);
  double y = 0;
  thunk({&both, &both}, {&y}).require();
  return y;
}

bool is_mapped(adjoin_entry code) {
  unsigned char resident = 0;
  const std::uintptr_t page = reinterpret_cast<std::uintptr_t>(code) / 4096 * 4096;
  return mincore(reinterpret_cast<void*>(page), 1, &resident) == 0;
}

std::uint64_t bytes_after_unloading(const Session& session) {
  adjoin_session_unload(session.handle.get());
  return session.stats().code_bytes;
}

}  // namespace

TEST_CASE_FIXTURE(Scratch, "disk and bundle: both hold overlap variants and dynamic targets") {
  std::string bytes;
  for (const std::uint64_t compiled : {4, 0}) {
    Host host(*this);
    const Thunk gradient = gradient_of(host.session, caller);
    const Thunk copy = host.session.primal(copier);
    CHECK(host.slope(gradient) == 6);
    CHECK(copy_within(copy) == 5);
    CHECK(host.session.stats().compiled == compiled);
    bytes = pack({{"gradient", gradient.handle.get()}, {"copy", copy.handle.get()}});
  }
  directory.clear();
  Host host(*this);
  const Bundle bundle(host.session, bytes);
  CHECK(host.slope(bundle.thunk("gradient")) == 6);
  CHECK(copy_within(bundle.thunk("copy")) == 5);
  CHECK((host.session.stats().compiled == 0 && host.session.stats().bundle_hits == 4));
}

TEST_CASE_FIXTURE(Scratch, "unload: code is unmapped once no thunk has it, and errors stay whole") {
  const Session session = open();
  const Thunk kept = gradient_of(session, parabola(2));
  const std::uint64_t kept_bytes = session.stats().code_bytes;
  Thunk dropped = gradient_of(session, parabola(3));
  const adjoin_entry entry = adjoin_thunk_entry(dropped.handle.get());
  double x = -1;
  const Outcome failure = dropped({&x, &x}, {&x, &x});
  CHECK(bytes_after_unloading(session) > kept_bytes);
  dropped.handle.reset();
  CHECK(is_mapped(entry));
  CHECK(bytes_after_unloading(session) == kept_bytes);
  CHECK(!is_mapped(entry));
  CHECK((failure.says("-1 is not positive") && failure.lines() == std::vector{3}));
  CHECK(slope_at(kept, 3) == 12);
  CHECK(is_right(session, 3));
  CHECK((session.stats().compiled == 2 && session.stats().disk_hits == 1));
}

TEST_CASE_FIXTURE(Scratch, "unload: a tape keeps its code, and that of its dynamic calls") {
  Host host(*this);
  const Method method = host.session.method(caller);
  const auto half = [&](adjoin_mode mode) {
    return method.thunk(mode, {ADJOIN_ACTIVE}, {ADJOIN_ACTIVE});
  };
  double x = 3;
  double seed = 1;
  double y = 0;
  double dx = 0;
  adjoin_tape* tape = nullptr;
  half(ADJOIN_AUGMENTED)({&x}, {&tape, &y}, {.host = &host}).require();
  const std::uint64_t bytes = host.session.stats().code_bytes;
  CHECK(bytes_after_unloading(host.session) == bytes);
  half(ADJOIN_PULLBACK)({&x, &seed, &tape}, {&dx}, {.host = &host}).require();
  CHECK(dx == 6);
  adjoin_tape_drop(tape);
  CHECK(bytes_after_unloading(host.session) == 0);
  CHECK(host.slope(gradient_of(host.session, caller)) == 6);
}

TEST_CASE_FIXTURE(Scratch, "unload: other threads may be making and calling thunks meanwhile") {
  Host host(*this);
  std::atomic<int> working = 3;
  std::vector<std::jthread> threads(working);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int k = 0; k < 100; ++k) {
        CHECK(host.slope(gradient_of(host.session, caller)) == 6);
        CHECK(copy_within(host.session.primal(copier)) == 5);
      }
      --working;
    });
  }
  for (; working > 0; std::this_thread::yield()) adjoin_session_unload(host.session.handle.get());
  CHECK(bytes_after_unloading(host.session) == 0);
}

}  // namespace adjoin::testing
