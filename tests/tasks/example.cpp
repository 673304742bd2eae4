#include "tests/tasks/example.h"

#include <algorithm>
#include <numeric>

#include "ir/builder.h"
#include "ir/text/print.h"
#include "tests/support/modules.h"
#include "tests/support/prepared.h"
#include "tests/support/random.h"
#include "tests/support/slopes.h"

namespace adjoin::testing {
namespace {

using Vector = Example::Vector;

constexpr std::size_t size = Example::size;

void check_combined(const Example& example, const Method& method, ThreadHost& host,
                    std::uint32_t flags) {
  const Thunk thunk = method.thunk(ADJOIN_REVERSE, {ADJOIN_DUPLICATED}, {ADJOIN_ACTIVE}, flags);
  for (int run = 0; run < 5; ++run) {
    Vector x = example.x;
    Vector dx(size);
    Array<1> primal = view(x);
    Array<1> shadow = view(dx);
    double seed = 1;
    double y = 0;
    thunk({&primal, &shadow, &seed}, {&y}, host.call()).require();
    example.check(y, dx);
  }
}

void check_forward(const Example& example, const Method& method, ThreadHost& host) {
  Vector x = example.x;
  Vector dx(x.rbegin(), x.rend());
  Array<1> primal = view(x);
  Array<1> shadow = view(dx);
  double y = 0;
  double dy = 0;
  method
      .thunk(ADJOIN_FORWARD, {ADJOIN_DUPLICATED}, {ADJOIN_DUPLICATED})({&primal, &shadow},
                                                                       {&y, &dy}, host.call())
      .require();
  const double wanted = std::inner_product(dx.begin(), dx.end(), example.gradient.begin(), 0.0);
  CHECK(dy == doctest::Approx(wanted).epsilon(1e-9));
  method.thunk()({&primal}, {&y}, host.call()).require();
  CHECK(y == doctest::Approx(example.value).epsilon(1e-9));
}

void check_split(const Example& example, const Method& method, ThreadHost& host) {
  Vector x = example.x;
  Vector dx(size);
  Array<1> primal = view(x);
  Array<1> shadow = view(dx);
  adjoin_tape* tape = nullptr;
  double y = 0;
  method
      .thunk(ADJOIN_AUGMENTED, {ADJOIN_DUPLICATED}, {ADJOIN_ACTIVE})({&primal, &shadow},
                                                                     {&tape, &y}, host.call())
      .require();
  std::ranges::fill(x, 99.0);
  const Thunk pullback = method.thunk(ADJOIN_PULLBACK, {ADJOIN_DUPLICATED}, {ADJOIN_ACTIVE});
  double seed = 1;
  for (const int times : {1, 2, 3}) {
    pullback({&primal, &shadow, &seed, &tape}, {}, host.call(times < 3 ? ADJOIN_RETAIN_TAPE : 0))
        .require();
    example.check(y, dx, times);
  }
  adjoin_tape_drop(tape);
}

}  // namespace

Example::Example(std::string title, std::string source)
    : name(std::move(title)), text(std::move(source)) {
  Random random(1);
  for (std::size_t k = 0; k < size; ++k) x.push_back(random.real());
  const ir::Module module = load(text);
  for (std::size_t k = 0; k < size; ++k) {
    ir::interpreter::Heap heap;
    const auto input = heap.make_array(ir::dense_array(ir::TypeKind::f64, 1), {size});
    for (std::size_t n = 0; n < size; ++n) {
      input.array->buffer->cells[n] = {.real = x[n], .tangent = n == k ? 1.0 : 0.0};
    }
    const auto outcome = interpret(module, "f", {input}, heap, {.slope = slope});
    REQUIRE_MESSAGE(!outcome.failure, name);
    value = outcome.results[0].real;
    gradient.push_back(outcome.results[0].tangent);
  }
}

void Example::check(double y, const Vector& dx, double times) const {
  CHECK(y == doctest::Approx(value).epsilon(1e-9));
  double worst = 0;
  for (std::size_t k = 0; k < size; ++k) {
    worst += std::abs(dx[k] - (times * gradient[k])) / (1 + std::abs(gradient[k]));
  }
  CHECK(worst < 1e-9);
}

std::string Example::check_core(bool fuses) const {
  ad::Signature reverse = signature(ad::Mode::reverse, "d:a");
  reverse.disposable_shadows = fuses;
  Prepared prepared(text, reverse);
  const auto dx = prepared.vector(Vector(size));
  const auto outcome = prepared.call({prepared.vector(x), dx, {.real = 1}});
  REQUIRE(!outcome.failure);
  check(outcome.results[0].real, Prepared::elements(dx));
  return print(prepared.program.module, {.locations = false, .names = false});
}

void Example::check_native(const Session& session, ThreadHost& host) const {
  const Method method = session.method(text);
  check_forward(*this, method, host);
  check_combined(*this, method, host, 0);
  check_combined(*this, method, host, ADJOIN_DISPOSABLE_SHADOWS);
  check_split(*this, method, host);
  CHECK(host.tape_bytes == 0);
}

}  // namespace adjoin::testing
