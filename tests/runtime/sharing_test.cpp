// Arguments that share memory get the right derivative, or an error: never a wrong one.
#include <optional>

#include "tests/runtime/client.h"

namespace adjoin::testing {
namespace {

using Doubles = std::vector<double>;

// b[0 .. n] = 2 a[0 .. n], in order, and then the dot product of a and b.
const std::string text = R"(func @f(%a: f64[:], %b: f64[:], %n: i64) -> f64 {
  for %i in 0 to %n {
    %v = load %a[%i]
    %w = mul %v, 2.0
    store %b[%i], %w
  }
  %length = dim #0 %a
  %sum = for %j in 0 to %length carry(%acc = 0.0) {
    %x = load %a[%j]
    %y = load %b[%j]
    %xy = mul %x, %y
    %next = add %acc, %xy
    yield %next
  }
  return %sum
})";

struct Overlapping {
  // With no `db`, b is constant.
  Outcome grad(Array<1> a, Array<1> da, Array<1> b, std::optional<Array<1>> db, std::int64_t n) {
    double seed = 1;
    Pointers arguments{&a, &da, &b, &n, &seed};
    if (db) arguments.insert(arguments.begin() + 3, &*db);
    const Activities activities{ADJOIN_DUPLICATED, db ? ADJOIN_DUPLICATED : ADJOIN_CONST,
                                ADJOIN_CONST};
    return method.thunk(ADJOIN_REVERSE, activities, {ADJOIN_ACTIVE})(arguments, {&y});
  }

  Session session;
  Method method = session.method(text);
  Doubles x{1, 2, 3, 4};
  Doubles dx{0, 0, 0, 0};
  Doubles other{0, 0, 0, 0};
  double y = 0;
};

}  // namespace

TEST_CASE_FIXTURE(Overlapping,
                  "two columns of a matrix share nothing, and need no second variant") {
  grad(view(x.data(), 2, 2), view(dx.data(), 2, 2), view(&x[1], 2, 2), view(&dx[1], 2, 2), 2)
      .require();
  CHECK(dx == Doubles{4, 0, 12, 0});
  CHECK(session.stats().compiled == 1);
}

TEST_CASE_FIXTURE(Overlapping,
                  "overlapping arguments whose shadows overlap alike are differentiated") {
  // x becomes x0 (1, 2, 4, 8), and y is 42 x0^2.
  grad(view(x.data(), 3), view(dx.data(), 3), view(&x[1], 3), view(&dx[1], 3), 3).require();
  CHECK(y == 42);
  CHECK(dx == Doubles{84, 0, 0, 0});
  CHECK(session.stats().compiled == 2);
}

TEST_CASE_FIXTURE(Overlapping, "memory that a constant shares is an error only if it is written") {
  grad(view(x), view(dx), view(x), {}, 0).require();
  CHECK(dx == x);

  dx.assign(4, 0);
  const Outcome outcome = grad(view(x), view(dx), view(x), {}, 1);
  CHECK(outcome.status == ADJOIN_OVERLAP);
  CHECK((outcome.says("`a`") && outcome.says("`b`")));
  CHECK(outcome.lines() == std::vector{5});
  CHECK(dx == Doubles{0, 0, 0, 0});
}

TEST_CASE_FIXTURE(Overlapping, "writing beside what is shared is no error") {
  // b[0] is x[0], which a lacks; b[1] is a[0].
  grad(view(&x[1], 2), view(dx.data(), 2), view(x.data(), 2), {}, 1).require();
  CHECK(y == (2 * 4) + (3 * 2));
  CHECK(dx == Doubles{8, 2, 0, 0});
  CHECK(grad(view(&x[1], 2), view(dx.data(), 2), view(x.data(), 2), {}, 2).status ==
        ADJOIN_OVERLAP);
}

TEST_CASE_FIXTURE(Overlapping,
                  "shadows that do not overlap as their primals do allow only reading") {
  grad(view(x), view(dx), view(x), view(other), 0).require();
  CHECK((dx == x && other == x));
  CHECK(grad(view(x), view(dx), view(x), view(other), 1).status == ADJOIN_OVERLAP);

  dx.assign(4, 0);
  grad(view(x), view(dx), view(other), view(dx), 0).require();
  CHECK(dx == Doubles{2, 4, 6, 8});
  CHECK(grad(view(x), view(dx), view(other), view(dx), 1).status == ADJOIN_OVERLAP);
}

TEST_CASE_FIXTURE(Overlapping,
                  "a constant scratch array that overlaps itself gets a shadow that does") {
  // Every element of b ends as 2 x3.
  grad(view(x), view(dx), view(other.data(), 4, 0), {}, 4).require();
  CHECK(y == 80);
  CHECK(dx == Doubles{8, 8, 8, 28});
}

TEST_CASE("constant arrays that overlap get private shadows that overlap") {
  const Thunk run =
      Session()
          .method(R"(func @f(%x: f64, %in: f64[:], %out: f64[:]) -> f64 {
    store %in[1], %x
    %v = load %out[1]
    %y = mul %v, %v
    return %y
  })")
          .thunk(ADJOIN_REVERSE, {ADJOIN_ACTIVE, ADJOIN_CONST, ADJOIN_CONST}, {ADJOIN_ACTIVE});
  Doubles memory(4);
  Array<1> in = view(memory.data(), 2, 2);
  Array<1> out = view(&memory[3], 3, -1);
  double x = 3;
  double seed = 1;
  double y = 0;
  double dx = 0;
  run({&x, &in, &out, &seed}, {&y, &dx}).require();
  CHECK((y == 9 && dx == 6));
}

TEST_CASE_FIXTURE(Overlapping, "an array or a shadow that cannot be right is refused on entry") {
  const auto status = [&](Array<1> a, Array<1> da) {
    return grad(a, da, view(other), {}, 0).status;
  };
  CHECK(status(view(x), view(dx.data(), 3)) == ADJOIN_INVALID_SHADOW);
  CHECK(status(view(x), view(x)) == ADJOIN_OVERLAP);
  CHECK(status(view(x), view(other)) == ADJOIN_OVERLAP);
  CHECK(status(view(x), view(dx.data(), 4, 0)) == ADJOIN_OVERLAP);
  CHECK(status(view(x.data(), -1), view(dx.data(), -1)) == ADJOIN_MISUSE);
  CHECK(status(view(x.data(), 1LL << 49, 0), view(dx)) == ADJOIN_MISUSE);
  CHECK(status(view(x.data(), 4, 1LL << 58), view(dx)) == ADJOIN_MISUSE);
  CHECK(status({nullptr, nullptr, {4}, {8}}, view(dx)) == ADJOIN_MISUSE);
  CHECK(status({nullptr, x.data(), {4}, {4}}, view(dx)) == ADJOIN_MISUSE);
  CHECK(status({}, {}) == ADJOIN_OK);
}

}  // namespace adjoin::testing
