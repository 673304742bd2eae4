// Objects whose layout is an array's, arrays of references, and their shadows, in Adjoin's heap.
#include "tests/runtime/client.h"

namespace adjoin::testing {
namespace {

const std::string array_layouts = R"(layout @Inline size 24 array f64[::1, :] shape 8 data 24
layout @Behind size 32 array f64[::1, :] shape 8 data 24 indirect
layout @Box { value: f64 }
)";

// m[1, 2] squared, by way of a constant and a local of the same layout.
std::string square_through(const std::string& name) {
  return array_layouts + "func @f(%m: " + name + ", %scratch: " + name +
         ") -> f64 {\n%local = new 2, 3 : " + name + R"(
    %a = elements %m
    %b = elements %scratch
    %c = elements %local
    %x = load %a[1, 2]
    store %b[0, 1], %x
    %y = load %b[0, 1]
    store %c[1, 1], %y
    %z = load %c[1, 1]
    %r = mul %z, %x
    return %r
  })";
}

struct Fixture {
  template <class T>
  T make(const std::string& type, const std::vector<std::int64_t>& shape = {}) {
    T value{};
    attempt(adjoin_heap_allocate, call.heap, type.c_str(), shape.data(), shape.size(), &value)
        .require();
    return value;
  }

  template <class T>
  T make_zero(const std::string& type, const T& primal) {
    T shadow{};
    adjoin_session* const owner = session.handle.get();
    attempt(adjoin_make_zero, owner, &call, type.c_str(), &primal, &shadow).require();
    return shadow;
  }

  Session session;
  Method declares = session.method(array_layouts + "func @nothing() {\n}");
  std::shared_ptr<adjoin_heap> heap = session.heap();
  adjoin_call call{.size = sizeof call, .heap = heap.get()};
};

}  // namespace

TEST_CASE_FIXTURE(Fixture, "an array object carries derivatives, as argument, scratch or local") {
  for (const std::string name : {"@Inline", "@Behind"}) {
    const Thunk run =
        session.method(square_through(name))
            .thunk(ADJOIN_REVERSE, {ADJOIN_DUPLICATED, ADJOIN_CONST}, {ADJOIN_ACTIVE});
    const auto elements = [&](double* object) {
      return name == "@Inline" ? object + 3 : *reinterpret_cast<double**>(object + 3);
    };
    auto* m = make<double*>(name, {2, 3});
    auto* scratch = make<double*>(name, {2, 3});
    elements(m)[5] = 4;
    double* dm = make_zero(name, m);
    double seed = 1;
    double y = 0;
    run({&m, &dm, &scratch, &seed}, {&y}, call).require();
    CHECK((y == 16 && elements(scratch)[2] == 4));
    CHECK(doubles(view(elements(dm), 6)) == std::vector<double>{0, 0, 0, 0, 0, 8});

    auto* wrong = make<double*>(name, {3, 2});
    CHECK(run({&m, &wrong, &scratch, &seed}, {&y}, call).status == ADJOIN_INVALID_SHADOW);
  }
}

TEST_CASE_FIXTURE(Fixture, "make_zero shadows each object in an array once, and copies integers") {
  struct Element {
    double real;
    std::int64_t count;
    double* box;
  };
  const auto primal = make<Array<1>>("(f64, i64, any)[::1]", {3});
  auto* elements = static_cast<Element*>(primal.data);
  auto* box = make<double*>("Box");
  *box = 5;
  elements[0] = {1.5, 7, box};
  elements[2] = {2.5, 9, box};

  const Array<1> shadow = make_zero("(f64, i64, any)[::1]", primal);
  const auto* zeros = static_cast<const Element*>(shadow.data);
  CHECK((zeros[0].real == 0 && zeros[0].count == 7 && zeros[2].real == 0 && zeros[2].count == 9));
  CHECK((zeros[0].box != box && zeros[0].box == zeros[2].box && zeros[1].box == nullptr));
  CHECK(*zeros[0].box == 0);
  adjoin_array_release(shadow.owner);
}

TEST_CASE_FIXTURE(Fixture, "make_zero gives a lone view a dense shadow, even if it is broadcast") {
  double one = 1;
  const Array<1> shadow = make_zero("f64[:]", view(&one, 5, 0));
  CHECK(shadow.strides[0] == 8);
  CHECK(doubles(shadow) == std::vector<double>(5));
  adjoin_array_release(shadow.owner);
}

TEST_CASE("a constant array that is returned gets a shadow that the host owns and can seed") {
  const Method method = Session().method(R"(func @f(%x: f64, %scratch: f64[::1]) -> f64[::1] {
    %y = mul %x, %x
    store %scratch[1], %y
    return %scratch
  })");
  const Activities activities{ADJOIN_ACTIVE, ADJOIN_CONST};
  std::vector<double> memory(2);
  Array<1> scratch = view(memory);
  Array<1> y;
  Array<1> dy;
  double x = 3;
  adjoin_tape* tape = nullptr;
  method.thunk(ADJOIN_AUGMENTED, activities, {ADJOIN_DUPLICATED})({&x, &scratch}, {&tape, &y, &dy})
      .require();
  CHECK((y.owner == nullptr && dy.owner != nullptr));
  for (const double seed : {1, 10}) {
    static_cast<double*>(dy.data)[1] += seed;
    double dx = 0;
    method
        .thunk(ADJOIN_PULLBACK, activities, {ADJOIN_DUPLICATED})({&x, &scratch, &tape}, {&dx},
                                                                 {.flags = ADJOIN_RETAIN_TAPE})
        .require();
    CHECK(dx == 6 * seed);
  }
  adjoin_tape_drop(tape);
  CHECK(doubles(dy) == std::vector<double>(2));
  adjoin_array_release(dy.owner);
}

}  // namespace adjoin::testing
