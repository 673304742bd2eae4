// Each file in programs/ is a function of a vector whose value does not depend on the order of its
// tasks. Its derivatives, in every mode and under every scheduler, must be the interpreter's.
#include <algorithm>
#include <filesystem>
#include <numeric>
#include <sstream>

#include "ir/builder.h"
#include "ir/text/print.h"
#include "tests/support/modules.h"
#include "tests/support/prepared.h"
#include "tests/support/random.h"
#include "tests/support/slopes.h"
#include "tests/tasks/hosts.h"

namespace adjoin::testing {
namespace {

using Vector = std::vector<double>;

constexpr std::size_t size = 48;

struct Example {
  explicit Example(const std::filesystem::path& path) : name(path.stem()), text(read_file(path)) {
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
    REQUIRE(std::ranges::count(gradient, 0.0) < std::ssize(gradient));
  }

  void check(double y, const Vector& dx, double times = 1) const {
    CHECK(y == doctest::Approx(value).epsilon(1e-9));
    double worst = 0;
    for (std::size_t k = 0; k < size; ++k) {
      worst += std::abs(dx[k] - (times * gradient[k])) / (1 + std::abs(gradient[k]));
    }
    CHECK(worst < 1e-9);
  }

  std::string name;
  std::string text;
  Vector x;
  double value = 0;
  Vector gradient;
};

const std::vector<Example>& examples() {
  static const std::vector<Example> all = [] {
    std::vector<Example> found;
    for (const auto& file :
         std::filesystem::directory_iterator(ADJOIN_TESTS_DIR "/tasks/programs")) {
      found.emplace_back(file.path());
    }
    return found;
  }();
  REQUIRE(!all.empty());
  return all;
}

std::string core_of(const Example& example, bool fuses) {
  ad::Signature reverse = signature(ad::Mode::reverse, "d:a");
  reverse.disposable_shadows = fuses;
  Prepared prepared(example.text, reverse);
  const auto dx = prepared.vector(Vector(size));
  const auto outcome = prepared.call({prepared.vector(example.x), dx, {.real = 1}});
  REQUIRE(!outcome.failure);
  example.check(outcome.results[0].real, Prepared::elements(dx));
  return print(prepared.program.module, {.locations = false, .names = false});
}

TEST_CASE("tasks' programs are printed as they are read") {
  for (const Example& example : examples()) {
    INFO(example.name);
    const std::string printed = print(load(example.text), {.locations = false});
    CHECK(print(load(printed), {.locations = false}) == printed);
  }
}

// A line "; expect: a, no b, no c when fused" says what the derivative has.
TEST_CASE("tasks share and order no more than they must") {
  for (const Example& example : examples()) {
    INFO(example.name);
    const std::string plain = core_of(example, false);
    const std::string fused = core_of(example, true);
    const std::size_t start = example.text.find("; expect:");
    if (start == std::string::npos) continue;
    std::istringstream list(
        example.text.substr(start + 9, example.text.find('\n', start) - start - 9));
    for (std::string claim; std::getline(list, claim, ',');) {
      INFO(claim);
      const bool is_denied = claim.starts_with(" no ");
      const std::size_t condition = claim.find(" when fused");
      std::string words = claim.substr(0, condition).substr(is_denied ? 4 : 1);
      if (words == "accumulate.shared") words = ".shared %";
      const std::string& core = condition == std::string::npos ? plain : fused;
      std::istringstream lines(core);
      bool is_found = false;
      for (std::string line; std::getline(lines, line);) {
        is_found |=
            line.find(words) != std::string::npos && line.find("safepoint") == std::string::npos;
      }
      CHECK(is_found != is_denied);
    }
  }
}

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

TEST_CASE("tasks' programs have the right derivatives under every scheduler") {
  ThreadHost host;
  for (const Scheduling& scheduling : schedulings(host)) {
    for (const Example& example : examples()) {
      INFO(example.name, " on ", scheduling.name);
      const Method method = scheduling.session.method(example.text);
      check_forward(example, method, host);
      check_combined(example, method, host, 0);
      check_combined(example, method, host, ADJOIN_DISPOSABLE_SHADOWS);
      check_split(example, method, host);
      CHECK(host.tape_bytes == 0);
    }
  }
  CHECK(host.spawned > 0);
  CHECK(host.waited == host.spawned);
}

}  // namespace
}  // namespace adjoin::testing
