// Batches and inner derivatives through the C ABI: their lists, their memory and their errors.
#include "tests/runtime/client.h"

namespace adjoin::testing {
namespace {

using Doubles = std::vector<double>;

// Adds a[0] to b[0], and gives s times the sum of the cubes of a.
const std::string cubes = R"(
func @cubes(%a: f64[:], %b: f64[:], %s: f64) -> f64 {
  %first = load %a[0]
  accumulate %b[0], %first
  %n = dim #0 %a
  %sum = for %i in 0 to %n carry(%acc = 0.0) {
    %x = load %a[%i]
    store %a[%i], 0.0
    %square = mul %x, %x
    %next = fma %square, %x, %acc
    yield %next
  }
  %y = mul %s, %sum
  return %y
})";

const Activities all_active{ADJOIN_DUPLICATED, ADJOIN_CONST, ADJOIN_ACTIVE};

struct Nested {
  Session session;
  Doubles a{1, 2};
  Doubles b{0};
  Doubles lanes{0, 0, 0, 0};
  Array<1> x = view(a);
  Array<1> scratch = view(b);
  Array<1> one = view(lanes.data(), 2, 2);
  Array<1> two = view(&lanes[1], 2, 2);
  double s = 2;
  double y = 0;
  Doubles seeds{1, 10};
  Doubles ds{0, 0};
};

}  // namespace

TEST_CASE_FIXTURE(Nested, "a batch has each shadow, seed and gradient once for each lane") {
  const Thunk batch =
      session.method(cubes).thunk(ADJOIN_REVERSE, all_active, {ADJOIN_ACTIVE}, 0, 2);
  const Pointers results{&y, ds.data(), &ds[1]};
  batch({&x, &one, &two, &scratch, &s, seeds.data(), &seeds[1]}, results).require();
  CHECK(lanes == Doubles{6, 60, 24, 240});
  CHECK(ds == Doubles{9, 90});
  CHECK(b == Doubles{1});

  const Outcome twice = batch({&x, &one, &one, &scratch, &s, seeds.data(), &seeds[1]}, results);
  CHECK(twice.status == ADJOIN_OVERLAP);
  CHECK(twice.says("each lane of a batch needs memory of its own"));
  two.shape[0] = 1;
  CHECK(batch({&x, &one, &two, &scratch, &s, seeds.data(), &seeds[1]}, results).status ==
        ADJOIN_INVALID_SHADOW);
}

TEST_CASE_FIXTURE(Nested, "a batch's width is in its key and in a bundle, and has a limit") {
  const Method method = session.method(cubes);
  const Thunk single = method.thunk(ADJOIN_REVERSE, all_active, {ADJOIN_ACTIVE}, 0, 1);
  const Thunk batch = method.thunk(ADJOIN_REVERSE, all_active, {ADJOIN_ACTIVE}, 0, 2);
  CHECK(session.stats().compiled == 2);

  const adjoin_bundle_item item{"batch", batch.handle.get()};
  char* bytes = nullptr;
  std::size_t size = 0;
  attempt(adjoin_bundle_write, &item, 1, nullptr, &bytes, &size).require();
  const Session other;
  adjoin_bundle* bundle = nullptr;
  attempt(adjoin_bundle_open, other.handle.get(), "memory", bytes, size, &bundle).require();
  adjoin_text_free(bytes);
  adjoin_thunk* found = nullptr;
  attempt(adjoin_bundle_thunk, bundle, "batch", &found).require();
  adjoin_bundle_release(bundle);
  const Thunk shipped{{found, adjoin_thunk_release}};
  shipped({&x, &one, &two, &scratch, &s, seeds.data(), &seeds[1]}, {&y, ds.data(), &ds[1]})
      .require();
  CHECK(ds == Doubles{9, 90});
  CHECK(other.stats().compiled == 0);

  const adjoin_signature wide{.size = sizeof wide, .width = ADJOIN_MAX_WIDTH + 1};
  CHECK(attempt(adjoin_thunk_create, method.handle.get(), &wide, &found).status == ADJOIN_MISUSE);
}

TEST_CASE_FIXTURE(Nested, "an inner gradient checks its shadows and their overlap") {
  const Method method = session.method(R"(func @gradient(%a: f64[:], %da: f64[:], %b: f64[:]) {
  %y, %same = autodiff.reverse @cubes "dcc:d"(%a, %da, %b, 2.0, 1.0)
})" + cubes);
  const Thunk product =
      method.thunk(ADJOIN_FORWARD, {ADJOIN_DUPLICATED, ADJOIN_DUPLICATED, ADJOIN_CONST});
  Doubles v{1, 1};
  Array<1> tangent = view(v);
  product({&x, &tangent, &one, &two, &scratch}, {}).require();
  CHECK(lanes == Doubles{6, 12, 24, 24});

  const Thunk gradient = method.thunk();
  const Outcome shared = gradient({&x, &one, &x}, {});
  CHECK(shared.status == ADJOIN_OVERLAP);
  CHECK(shared.says("argument `a` of the inner derivative and argument `b`"));
  CHECK(shared.lines() == std::vector{2});
  one.shape[0] = 1;
  CHECK(gradient({&x, &one, &scratch}, {}).status == ADJOIN_INVALID_SHADOW);
}

TEST_CASE("an inner gradient in a loop uses one tape, again and again") {
  struct Meter {
    std::int64_t now = 0;
    std::int64_t most = 0;
  } meter;
  const Session session({.tape_bytes =
                             [](void* data, std::int64_t change) {
                               Meter& own = *static_cast<Meter*>(data);
                               own.most = std::max(own.most, own.now += change);
                             }},
                        &meter);
  const Thunk descend = session.primal(R"(func @descend(%start: f64, %n: i64) -> f64 {
  %end = for %i in 0 to 5000 carry(%x = %start) {
    %y, %dx = autodiff.reverse @power "dc:d"(%x, 0.0, %n, 0.1)
    %next = sub %x, %dx
    yield %next
  }
  return %end
}
func @power(%x: f64, %n: i64) -> f64 {
  %y = for %i in 0 to %n carry(%p = 1.0) {
    %next = mul %p, %x
    yield %next
  }
  return %y
})");
  double x = 1;
  std::int64_t n = 2;
  descend({&x, &n}, {&x}).require();
  CHECK(x < 1e-300);
  CHECK(meter.most > 0);
  CHECK(meter.most < 10'000);
}

// The sum of the cubes of x, plus the square of the greatest, through a lock and atomics.
const std::string threaded = R"(
func @threaded(%x: f64[:]) -> f64 {
  %n = dim #0 %x
  %cells = alloc.zeroed 3 : f64[::1]
  %lock = alloc.zeroed 1 : i64[::1]
  %sum = for.parallel %i in 0 to %n carry(%acc = 0.0) {
    %v = load %x[%i]
    %square = mul %v, %v
    %third = div %v, 3.0
    %part = mul %square, %third
    %a, %b = atomic_add %cells[0], %part
    %c, %d = atomic_max %cells[1], %square
    lock %lock[0]
    %old = load %cells[2]
    %new = add %old, %part
    store %cells[2], %new
    unlock %lock[0]
    %next = add %acc, %part
    yield %next
  }
  %y = for %k in 0 to 3 carry(%total = %sum) {
    %cell = load %cells[%k]
    %more = add %total, %cell
    yield %more
  }
  return %y
})";

TEST_CASE_FIXTURE(Nested, "threaded code has batches and second derivatives") {
  a = {3, 6};
  session.method(threaded)
      .thunk(ADJOIN_REVERSE, {ADJOIN_DUPLICATED}, {ADJOIN_ACTIVE}, 0, 2)(
          {&x, &one, &two, seeds.data(), &seeds[1]}, {&y})
      .require();
  CHECK(lanes[0] == doctest::Approx(27));
  CHECK(lanes[3] == doctest::Approx(1200));

  // Each task takes a gradient of its own, and adds one of its elements.
  const Method around = session.method(R"(func @around(%x: f64[:]) -> f64 {
  %sum = for.parallel %i in 0 to 64 carry(%acc = 0.0) {
    %zero = make_zero %x
    %y, %g = autodiff.reverse @threaded "d:d"(%x, %zero, 0.03125)
    %k = and %i, 1
    %v = load %g[%k]
    %next = add %acc, %v
    yield %next
  }
  return %sum
})" + threaded);
  lanes = {0, 1, 0, 1};
  around.thunk(ADJOIN_REVERSE, {ADJOIN_DUPLICATED}, {ADJOIN_ACTIVE})({&x, &one, seeds.data()}, {&y})
      .require();
  CHECK(lanes[0] == doctest::Approx(18));
  CHECK(lanes[2] == doctest::Approx(38));
  around.thunk(ADJOIN_FORWARD, {ADJOIN_DUPLICATED}, {ADJOIN_DUPLICATED})({&x, &two}, {&y, &s})
      .require();
  CHECK(s == doctest::Approx(56));
}

TEST_CASE("a task in a batch or an inner derivative is refused") {
  const std::string text = R"(
func @starts(%x: f64) -> f64 {
  %t = spawn @same(%x)
  %y = wait %t
  return %y
}
func @same(%x: f64) -> f64 { return %x })";
  const Session session;
  const Thunk batch =
      session.method(text).thunk(ADJOIN_FORWARD, {ADJOIN_DUPLICATED}, {ADJOIN_DUPLICATED}, 0, 2);
  const Thunk inner =
      session.primal(R"(func @f() { %y, %dy = autodiff.forward @starts "d:d"(1.0, 1.0) })" + text);
  double x = 1;
  for (const Outcome& outcome : {batch({&x, &x, &x}, {&x, &x, &x}), inner({}, {})}) {
    REQUIRE(outcome.status == ADJOIN_UNSUPPORTED);
    CHECK((outcome.says("Call the function") && outcome.lines().front() == 3));
  }
}

TEST_CASE("a method may keep a tape of its own") {
  const Session session;
  double x = 3;
  session
      .primal(R"(func @f(%x: f64, %n: i64) -> f64 {
  %t = new_tape
  for %i in 0 to %n {
    push #0 %t, %x
  }
  %y = pop #0 %t : f64
  %twice = add %y, %y
  return %twice
})")({&x, std::array<std::int64_t, 1>{2}.data()}, {&x})
      .require();
  CHECK(x == 6);
}

TEST_CASE("a dynamic call in a batch or an inner derivative is refused where it is reached") {
  const std::string text = R"(
func @maybe(%x: f64, %asks: bool) -> f64 {
  if %asks {
    %r = dynamic "f"(zero:any)
  }
  return %x
})";
  const Session session;
  const Thunk batch = session.method(text).thunk(ADJOIN_FORWARD, {ADJOIN_DUPLICATED, ADJOIN_CONST},
                                                 {ADJOIN_DUPLICATED}, 0, 2);
  const Thunk inner = session.primal(
      R"(func @f(%asks: bool) { %y, %dy = autodiff.forward @maybe "dc:d"(1.0, 1.0, %asks) })" +
      text);
  double x = 1;
  for (bool asks : {false, true}) {
    for (const Outcome& outcome : {batch({&x, &x, &x, &asks}, {&x, &x, &x}), inner({&asks}, {})}) {
      REQUIRE(outcome.status == (asks ? ADJOIN_UNSUPPORTED : ADJOIN_OK));
      if (asks) CHECK((outcome.says("Make the call static") && outcome.lines().front() == 4));
    }
  }
}

}  // namespace adjoin::testing
