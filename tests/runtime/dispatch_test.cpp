// Dynamic calls on objects in Adjoin's own heap.
#include <map>

#include "tests/runtime/client.h"

namespace adjoin::testing {
namespace {

constexpr int kinds = 7;

std::string dispatch_layouts() {
  std::string text;
  for (int k = 0; k < kinds; ++k) text += "layout @K" + std::to_string(k) + " { value: f64 }\n";
  return text;
}

std::string multiply(int kind, double factor) {
  return dispatch_layouts() + "func @times(%b: @K" + std::to_string(kind) + ") -> @K0 {\n" +
         "%x = get \"value\" %b\n%y = mul %x, " + std::to_string(factor) +
         "\n%r = new : @K0\nset \"value\" %r, %y\nreturn %r\n}";
}

const std::string dynamic_caller = dispatch_layouts() + R"(func @f(%x: any) -> f64 {
  %answer = dynamic "times"(%x)
  %box = cast %answer : @K0
  %y = get "value" %box
  return %y
})";

const std::string catcher = dispatch_layouts() + R"(func @f(%x: any, %w: f64) -> f64 {
  %r = try {
    %answer = dynamic "times"(%x)
    yield 0.0
  } catch(%code, %value) {
    %number = convert %code : f64
    %scaled = mul %number, %w
    yield %scaled
  }
  return %r
})";

struct Dispatching {
  static int resolve(void* host, const char*, void* const* types, std::size_t,
                     adjoin_method** method, void**) {
    Dispatching& self = *static_cast<Dispatching*>(host);
    ++self.asked;
    if (types[0] == nullptr) return 1;
    const auto kind = static_cast<int>(static_cast<char*>(types[0]) - self.host_types.data());
    if (self.factors.contains(kind))
      *method = self.session.raw_method(multiply(kind, self.factors[kind]));
    return 0;
  }

  Dispatching() {
    for (int k = 0; k < kinds; ++k) {
      const std::string name = "K" + std::to_string(k);
      attempt(adjoin_session_bind_type, session.handle.get(), name.c_str(), &host_types.at(k))
          .require();
    }
  }

  double* make(int kind, double value) const {
    double* object = nullptr;
    const std::string name = "K" + std::to_string(kind);
    attempt(adjoin_heap_allocate, heap.get(), name.c_str(), nullptr, 0, &object).require();
    *object = value;
    return object;
  }
  adjoin_call call() { return {.host = this, .heap = heap.get()}; }

  double apply(int kind) {
    double* x = make(kind, 1);
    double y = 0;
    primal({&x}, {&y}, call()).require();
    return y;
  }

  Session session{{.resolve = resolve}};
  Method method = session.method(dynamic_caller);
  Thunk primal = method.thunk();
  std::shared_ptr<adjoin_heap> heap = session.heap();
  std::array<char, kinds> host_types{};
  std::map<int, double> factors;
  int asked = 0;
};

}  // namespace

TEST_CASE_FIXTURE(Dispatching, "the host is asked once for each type, however many a site meets") {
  for (int k = 0; k < kinds; ++k) factors[k] = k + 2;
  for (int k = 0; k < 3 * kinds; ++k) CHECK(apply(k % kinds) == (k % kinds) + 2);
  CHECK(asked == kinds);
}

TEST_CASE_FIXTURE(Dispatching, "a redefinition reaches new calls, but not tapes that exist") {
  factors[1] = 2;
  double* x = make(1, 1);
  double* dx = make(1, 0);
  double y = 0;
  double seed = 1;
  adjoin_tape* tape = nullptr;
  method
      .thunk(ADJOIN_AUGMENTED, {ADJOIN_DUPLICATED}, {ADJOIN_ACTIVE})({&x, &dx}, {&tape, &y}, call())
      .require();
  CHECK(apply(1) == 2);

  factors[1] = 5;
  adjoin_session_invalidate(session.handle.get(), "another");
  CHECK(apply(1) == 2);
  adjoin_session_invalidate(session.handle.get(), "times");
  CHECK(apply(1) == 5);
  method
      .thunk(ADJOIN_PULLBACK, {ADJOIN_DUPLICATED}, {ADJOIN_ACTIVE})({&x, &dx, &seed, &tape}, {},
                                                                    call())
      .require();
  CHECK(*dx == 2);
  adjoin_tape_drop(tape);
}

TEST_CASE_FIXTURE(Dispatching,
                  "a missing method is an error that names the types, until it is defined") {
  double* x = make(3, 1);
  double y = 0;
  const Outcome outcome = primal({&x}, {&y}, call());
  CHECK(outcome.code() == ADJOIN_CODE_NO_METHOD);
  CHECK(outcome.says("\"times\" for (K3)"));
  CHECK(outcome.lines() == std::vector{kinds + 2});
  factors[3] = 4;
  CHECK(apply(3) == 4);
}

TEST_CASE_FIXTURE(Dispatching,
                  "a handler catches a missing method and a failing hook, in reverse mode") {
  const Thunk run = session.method(catcher).thunk(
      ADJOIN_REVERSE, {ADJOIN_DUPLICATED, ADJOIN_ACTIVE}, {ADJOIN_ACTIVE});
  for (const bool is_null : {false, true}) {
    double* x = is_null ? nullptr : make(3, 1);
    double* dx = is_null ? nullptr : make(3, 0);
    double w = 1;
    double y = 0;
    double dw = 0;
    run({&x, &dx, &w, &w}, {&y, &dw}, call()).require();
    CHECK(dw == (is_null ? ADJOIN_CODE_HOST : ADJOIN_CODE_NO_METHOD));
  }
}

TEST_CASE_FIXTURE(Dispatching, "objects must be in the call's heap") {
  double* x = make(0, 1);
  double y = 0;
  CHECK(primal({&x}, {&y}).status == ADJOIN_MISUSE);
  CHECK(primal({&x}, {&y}, {.heap = session.heap().get()}).status == ADJOIN_MISUSE);
}

}  // namespace adjoin::testing
