// Tapes, scoped arrays, roots and failures, in code that no pass has touched.
#include <doctest/doctest.h>

#include <bit>

#include "tests/jit/native.h"

namespace adjoin::testing {
namespace {

gc::Failure failure_of(Native& native, const std::vector<std::int64_t>& arguments) {
  try {
    native(arguments);
  } catch (const gc::Failure& failure) {
    return failure;
  }
  return {ADJOIN_OK, ""};
}

}  // namespace

TEST_CASE("a tape gives back values and arrays of every size, across its chunks") {
  Native native(R"(func @f(%n: i64) -> i64 {
    %t = new_tape
    for %i in 0 to %n {
      %small = convert %i : i8
      %odd = convert %small : bool
      %row = reserve #0 %t, %i : i32[::1]
      for %j in 0 to %i {
        %sum = add %i, %j
        %narrow = convert %sum : i32
        store.unchecked %row[%j], %narrow
      }
      push #1 %t, %small, %i, %odd, %row
    }
    %total = for.down %k in 0 to %n carry(%acc = 0) {
      %byte, %index, %flag, %same = pop #1 %t : i8, i64, bool, i32[::1]
      %taken = take #0 %t, %k : i32[::1]
      %low = convert %k : i8
      %right = eq %byte, %low
      check #256 "byte" %right
      %next = for %m in 0 to %index carry(%inner = %acc) {
        %x = load.unchecked %taken[%m]
        %y = load.unchecked %same[%m]
        %xy = add %x, %y
        %wide = convert %xy : i64
        %more = add %inner, %wide
        yield %more
      }
      yield %next
    }
    return %total
  })");
  for (const std::int64_t n : {0, 1, 70, 3000}) {
    std::int64_t expected = 0;
    for (std::int64_t i = 0; i < n; ++i) expected += (2 * i * i) + (i * (i - 1));
    CHECK(native({n}).front() == expected);
  }
}

TEST_CASE("scoped arrays are zeroed when asked, and freed with their region") {
  // Were they not freed, this would take 160 GB.
  Native native(R"(func @f(%n: i64) -> i64 {
    %total = for %i in 0 to 20000 carry(%acc = 0) {
      %large = alloc.scoped 1000000 : i64[::1]
      %fixed = alloc.scoped.zeroed 4 : i64[::1]
      %sized = alloc.scoped.zeroed %n, 2 : i64[:, ::1]
      %a = load.unchecked %fixed[3]
      %b = load.unchecked %sized[2, 1]
      store.unchecked %fixed[3], 1
      store.unchecked %sized[2, 1], 2
      store.unchecked %large[%n], 3
      %c = load.unchecked %large[3]
      %ab = add %a, %b
      %abc = add %ab, %c
      %next = add %acc, %abc
      yield %next
    }
    return %total
  })");
  CHECK(native({3}).front() == 60000);
}

TEST_CASE("an array too large for any memory is an error at its line, however it is allocated") {
  for (const std::string how : {"alloc", "alloc.scoped", "reserve #0 %t,"}) {
    Native native("func @f(%n: i64, %m: i64) {\n%t = new_tape\n%a = " + how +
                  " %n, %m : f64[:, ::1]\n}");
    for (const int power : {21, 32, 47, 62}) {
      const gc::Failure failure = failure_of(native, {1LL << power, 1LL << power});
      CHECK(failure.status == ADJOIN_OUT_OF_MEMORY);
      CHECK(failure.trace.at(0).line == 3);
    }
    CHECK(failure_of(native, {0, 1LL << 40}).status == ADJOIN_OK);
  }
}

TEST_CASE("popping an empty tape is an error") {
  Native native("func @f() {\n%t = new_tape\n%x = pop #0 %t : f64\n}");
  CHECK(failure_of(native, {}).status == ADJOIN_INVALID_IR);
}

TEST_CASE("a failure quotes its values, and names the calls that led to it") {
  Native native(R"(func @f(%n: i64, %x: f64) {
    call @g(%n, %x)
  }
  func @g(%n: i64, %x: f64) {
    %fine = lt %n, 0
    check #300 "got {} and {f} {x}" %fine, %n, %x
    %where = site #301 "raised {}"
    raise zero:any, 301, %where, %n, 0, 0
  })");
  const gc::Failure checked = failure_of(native, {7, std::bit_cast<std::int64_t>(0.1)});
  CHECK(checked.message == "got 7 and 0.1 {x}");
  CHECK(checked.code == 300);
  REQUIRE(checked.trace.size() == 2);
  CHECK(checked.trace[0].line == 6);
  CHECK(checked.trace[1].line == 2);
  const gc::Failure raised = failure_of(native, {-4, 0});
  CHECK(raised.message == "raised -4");
  CHECK(raised.trace.at(0).line == 7);
}

TEST_CASE("what is live, in a frame or on a tape, survives the garbage that is made around it") {
  Native native(R"(layout @Link { value: i64, following: @Link }
  func @f(%n: i64) -> i64 {
    %t = new_tape
    %first = call @filled(5)
    %list = for %i in 0 to %n carry(%head = zero:@Link) {
      %taped = call @filled(%i)
      push #0 %t, %taped
      %link = new : @Link
      %garbage = alloc.zeroed 5000 : i64[::1]
      set.unchecked "value" %link, %i
      set.unchecked "following" %link, %head
      yield %link
    }
    %five = load.unchecked %first[0]
    %total, %end = for %j in 0 to %n carry(%acc = %five, %at = %list) {
      %popped = pop #0 %t : i64[::1]
      %more = call @filled(-1)
      %x = load.unchecked %popped[0]
      %y = get.unchecked "value" %at
      %xy = add %x, %y
      %next = add %acc, %xy
      %following = get.unchecked "following" %at
      yield %next, %following
    }
    return %total
  }
  func @filled(%x: i64) -> i64[::1] {
    %a = alloc 100 : i64[::1]
    store.unchecked %a[0], %x
    return %a
  })");
  CHECK(native({5000}).front() == 5 + (5000 * 4999));
}

}  // namespace adjoin::testing
