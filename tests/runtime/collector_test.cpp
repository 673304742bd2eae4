// Gradients through host objects, under a collector that moves everything whenever it may.
#include <algorithm>

#include "tests/runtime/moving_host.h"

namespace adjoin::testing {
namespace {

struct Box {
  double value;
};
struct Link {
  double value;
  std::int64_t count;
  Link* following;
  Array<1> items;
};

const std::string layouts = R"(layout @Box { value: f64 }
layout @Link { value: f64, count: i64, following: @Link, items: f64[::1] }
)";

const std::string boxed_square = layouts + R"(func @square(%b: @Box) -> @Box {
  %x = get "value" %b
  %y = mul %x, %x
  %r = new : @Box
  set "value" %r, %y
  return %r
})";

// Builds a list of x[i] * p, passing each through a constant scratch object and a dynamic square,
// and then sums it: p^2 * sum(x^2), plus what the host says.
const std::string program = layouts + R"(func @f(%x: f64[::1], %p: @Box, %scratch: @Link) -> f64 {
  %n = dim #0 %x
  %list = for %i in 0 to %n carry(%head = zero:@Link) {
    %link = new : @Link
    %items = alloc 2 : f64[::1]
    %v = load %x[%i]
    %scale = get "value" %p
    %scaled = mul %v, %scale
    set "value" %scratch, %scaled
    %box = new : @Box
    %back = get "value" %scratch
    set "value" %box, %back
    %boxed = cast %box : any
    %answer = dynamic "square"(%boxed)
    %unboxed = cast %answer : @Box
    %squared = get "value" %unboxed
    store %items[1], %squared
    set "items" %link, %items
    set "following" %link, %head
    yield %link
  }
  %offset = host "offset"() : f64
  %total, %end = for %j in 0 to %n carry(%acc = %offset, %at = %list) {
    %held = get "items" %at
    %term = load %held[1]
    %next = add %acc, %term
    %rest = get "following" %at
    yield %next, %rest
  }
  return %total
})";

Link& link_of(void* object) { return *static_cast<Link*>(object); }
double& value_of(void* box) { return static_cast<Box*>(box)->value; }

struct Collected : MovingHost {
  Collected() {
    bind("Box", {sizeof(Box)});
    bind("Link", {sizeof(Link), {offsetof(Link, following)}, {offsetof(Link, items)}});
    on_resolve = [](const auto&, const auto&) { return boxed_square; };
    on_call = [](const auto&, void* const*, void* result) {
      *static_cast<double*>(result) = 100;
      return true;
    };
  }

  [[nodiscard]] Thunk thunk(adjoin_mode mode) const {
    return session.method(program).thunk(
        mode, {ADJOIN_DUPLICATED, ADJOIN_DUPLICATED, ADJOIN_CONST},
        {mode == ADJOIN_FORWARD ? ADJOIN_DUPLICATED : ADJOIN_ACTIVE});
  }
};

struct Arguments {
  explicit Arguments(MovingHost& host)
      : x(host.make_doubles({1, 2, 3})),
        dx(host.make_doubles({0, 0, 0})),
        p(host.make("Box")),
        dp(host.make("Box")),
        scratch(host.make("Link")) {
    value_of(p) = 2;
  }

  Pointers list(const Pointers& more = {}) {
    Pointers all{&x, &dx, &p, &dp, &scratch};
    all.insert(all.end(), more.begin(), more.end());
    return all;
  }
  void check_gradient(double times) const {
    CHECK(doubles(dx) == std::vector{8 * times, 16 * times, 24 * times});
    CHECK(value_of(dp) == 56 * times);
  }

  Array<1>& x;
  Array<1>& dx;
  void*& p;
  void*& dp;
  void*& scratch;
  double seed = 1;
  double y = 0;
  adjoin_tape* tape = nullptr;
};

}  // namespace

TEST_CASE_FIXTURE(Collected, "both modes are right when every object moves at every hook") {
  Arguments a(*this);
  thunk(ADJOIN_REVERSE)(a.list({&a.seed}), {&a.y}, call()).require();
  CHECK(a.y == 156);
  a.check_gradient(1);

  double tangent = 0;
  thunk(ADJOIN_FORWARD)(a.list(), {&a.y, &tangent}, call()).require();
  CHECK(tangent == (8 * 8) + (16 * 16) + (24 * 24) + (56 * 56));
  let_go();
  CHECK((objects() == 0 && roots.empty() && tape_bytes == 0));
}

TEST_CASE_FIXTURE(Collected, "a tape follows its objects between the passes, and can be retained") {
  for (const std::uint64_t flags : {0, int{ADJOIN_HOST_TRACES_TAPE}}) {
    Arguments a(*this);
    thunk(ADJOIN_AUGMENTED)(a.list(), {&a.tape, &a.y}, call(flags)).require();
    CHECK(roots.size() == (flags == 0 ? 1 : 0));
    CHECK(tape_bytes > 0);
    if (flags != 0) traced_tapes.insert(a.tape);
    for (int times = 1; times <= 3; ++times) {
      collect();
      thunk(ADJOIN_PULLBACK)(a.list({&a.seed, &a.tape}), {},
                             call(times < 3 ? ADJOIN_RETAIN_TAPE : 0))
          .require();
      a.check_gradient(times);
    }
    let_go();
    CHECK((objects() == 0 && roots.empty() && tape_bytes == 0));
    traced_tapes.clear();
    adjoin_tape_drop(a.tape);
  }
}

TEST_CASE_FIXTURE(Collected, "whichever hook fails, nothing is added, leaked or left rooted") {
  for (const adjoin_mode mode : {ADJOIN_REVERSE, ADJOIN_AUGMENTED}) {
    const Thunk run = thunk(mode);
    std::set<adjoin_status> seen;
    for (int n = 0; !seen.contains(ADJOIN_OK); ++n) {
      Arguments a(*this);
      adjoin_session_invalidate(session.handle.get(), nullptr);
      hooks_until_failure = n;
      const Outcome outcome = mode == ADJOIN_REVERSE ? run(a.list({&a.seed}), {&a.y}, call())
                                                     : run(a.list(), {&a.tape, &a.y}, call());
      seen.insert(outcome.status);
      CHECK((outcome.status == ADJOIN_OK) == (hooks_until_failure >= 0));
      if (outcome.status != ADJOIN_OK) {
        CHECK((!outcome.lines().empty() && a.y == 0 && a.tape == nullptr));
        a.check_gradient(0);
      }
      adjoin_tape_drop(a.tape);
      let_go();
      REQUIRE((objects() == 0 && roots.empty() && tape_bytes == 0));
    }
    CHECK(seen == std::set{ADJOIN_OK, ADJOIN_PROGRAM_FAILED, ADJOIN_OUT_OF_MEMORY});
  }
}

TEST_CASE_FIXTURE(Collected, "a long loop reaches safepoints, and can be interrupted at one") {
  const Thunk run = session.primal(R"(func @f(%x: f64[::1], %n: i64) {
    for %i in 0 to %n {
      %v = load %x[0]
      %w = add %v, 1.0
      store %x[0], %w
    }
  })");
  Array<1>& x = make_doubles({0});
  std::int64_t n = 3'000'000;
  run({&x, &n}, {}, call()).require();
  CHECK(doubles(x).front() == 3e6);
  CHECK(hooks_until_failure < -2);
  n = std::int64_t{1} << 60;
  hooks_until_failure = 2;
  CHECK(run({&x, &n}, {}, call()).status == ADJOIN_INTERRUPTED);
}

TEST_CASE_FIXTURE(Collected,
                  "make_zero keeps sharing and cycles, and cleans up if it cannot finish") {
  static_cast<void>(session.method(program));
  const adjoin_call options{sizeof options, 0, this};
  void*& a = make("Link");
  void*& b = make("Link");
  Array<1> items = make_doubles({1, 2, 3});
  link_of(a) = {1.5, 7, &link_of(b), items};
  link_of(b) = {2.5, 8, &link_of(a), {items.owner, static_cast<double*>(items.data) + 1, {2}, {8}}};

  void*& da = hold();
  for (int n = 0; da == nullptr; ++n) {
    collect();
    CHECK((objects() == 3 && roots.empty()));
    hooks_until_failure = n;
    const Outcome outcome =
        attempt(adjoin_make_zero, session.handle.get(), &options, "any", &a, &da);
    CHECK(outcome.status == (n < 3 ? ADJOIN_OUT_OF_MEMORY : ADJOIN_OK));
  }
  collect();
  const Link& first = link_of(da);
  const Link& second = *first.following;
  CHECK((da != a && second.following == da));
  CHECK((first.value == 0 && first.count == 7 && second.value == 0 && second.count == 8));
  CHECK(doubles(first.items) == std::vector<double>{0, 0, 0});
  CHECK(second.items.data == static_cast<double*>(first.items.data) + 1);
}

TEST_CASE_FIXTURE(Collected, "a gradient has the structure that its argument had on entry") {
  const Method method = session.method(layouts + R"(func @f(%l: @Link, %fine: bool) -> f64 {
    %old = get "following" %l
    %x = get "value" %old
    %fresh = new : @Link
    set "value" %fresh, %x
    set "following" %l, %fresh
    set "count" %l, 9
    check #256 "not fine" %fine
    %y = mul %x, %x
    return %y
  })");
  const Thunk run =
      method.thunk(ADJOIN_REVERSE, {ADJOIN_DUPLICATED, ADJOIN_CONST}, {ADJOIN_ACTIVE});
  for (bool fine : {true, false}) {
    void*& l = make("Link");
    void*& dl = make("Link");
    void*& d_old = make("Link");
    link_of(l).following = &link_of(make("Link"));
    link_of(l).following->value = 3;
    link_of(dl).following = &link_of(d_old);
    double seed = 1;
    double y = 0;
    CHECK((run({&l, &dl, &fine, &seed}, {&y}, call()).status == ADJOIN_OK) == fine);
    collect();
    CHECK((link_of(l).count == 9 && link_of(dl).count == 0));
    CHECK(link_of(dl).following == d_old);
    CHECK(link_of(d_old).value == (fine ? 6 : 0));
  }
}

TEST_CASE_FIXTURE(Collected,
                  "an object is watched, and a shadow's structure checked, as arrays are") {
  const Thunk run =
      session
          .method(layouts + R"(func @f(%a: @Link, %b: @Link, %writes: bool) -> f64 {
    %offset = host "offset"() : f64
    %x = get "value" %a
    if %writes {
      set "value" %b, %offset
    }
    return %x
  })")
          .thunk(ADJOIN_REVERSE, {ADJOIN_DUPLICATED, ADJOIN_CONST, ADJOIN_CONST}, {ADJOIN_ACTIVE});
  void*& a = make("Link");
  void*& da = make("Link");
  double seed = 1;
  double y = 0;
  const auto with = [&](void*& shadow, bool writes) {
    return run({&a, &shadow, &a, &writes, &seed}, {&y}, call());
  };
  with(da, false).require();
  CHECK(link_of(da).value == 1);
  CHECK(with(da, true).status == ADJOIN_OVERLAP);
  CHECK(with(a, false).status == ADJOIN_OVERLAP);
  CHECK(with(hold(), false).status == ADJOIN_INVALID_SHADOW);
  CHECK(with(make("Box"), false).status == ADJOIN_INVALID_SHADOW);
  void*& longer = make("Link");
  link_of(longer).following = &link_of(da);
  CHECK(with(longer, false).status == ADJOIN_INVALID_SHADOW);
}

TEST_CASE_FIXTURE(Collected, "a method may bring a layout late, unless its object had no shadow") {
  bind("Late", {sizeof(Box)});
  bind("Shared", {sizeof(Box)});
  on_resolve = [](const auto&, const auto&) {
    return layouts + R"(layout @Late { value: f64 }
    func @open(%b: @Late) -> @Box {
      %x = get "value" %b
      %r = new : @Box
      set "value" %r, %x
      return %r
    })";
  };
  const Method caller = session.method(layouts + R"(func @f(%x: any, %other: any) -> f64 {
    %answer = dynamic "open"(%x)
    %box = cast %answer : @Box
    %y = get "value" %box
    return %y
  })");
  const Thunk run =
      caller.thunk(ADJOIN_REVERSE, {ADJOIN_DUPLICATED, ADJOIN_DUPLICATED}, {ADJOIN_ACTIVE});
  void*& x = make("Late");
  void*& dx = make("Late");
  void*& shared = make("Shared");
  double seed = 3;
  double y = 0;
  run({&x, &dx, &shared, &shared, &seed}, {&y}, call()).require();
  CHECK(value_of(dx) == 3);

  const std::string text = "layout @Shared { value: f64 }\n" + boxed_square;
  adjoin_method* method = nullptr;
  CHECK(attempt(adjoin_method_create, session.handle.get(), text.data(), text.size(), "", nullptr,
                &method)
            .says("@Shared"));
}

TEST_CASE_FIXTURE(Collected, "a million dropped tapes leave no root, object or tape memory") {
  const Thunk run = session
                        .method(R"(func @f(%x: f64[::1]) -> f64 {
    %v = load %x[0]
    %y = mul %v, %v
    return %y
  })")
                        .thunk(ADJOIN_AUGMENTED, {ADJOIN_DUPLICATED}, {ADJOIN_ACTIVE});
  Arguments a(*this);
  const adjoin_call options{sizeof options, 0, this};
  const Pointers arguments{&a.x, &a.dx};
  const Pointers results{&a.tape, &a.y};
  int failures = 0;
  for (int k = 0; k < 1'000'000; ++k) {
    failures += adjoin_thunk_call(run.handle.get(), &options, arguments.data(), 2, results.data(),
                                  2, nullptr);
    adjoin_tape_drop(a.tape);
  }
  let_go();
  CHECK((failures == 0 && objects() == 0 && roots.empty() && tape_bytes == 0));
}

}  // namespace adjoin::testing
