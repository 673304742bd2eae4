// Large programs: the code stays in proportion to the source, and its gradient right.
#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <string>

#include "tests/support/prepared.h"

namespace adjoin::testing {
namespace {

using ad::Mode;
using std::to_string;

// Of the largest function and of them all, in operations and their results.
std::pair<std::size_t, std::size_t> sizes(const Prepared& thunk) {
  std::size_t largest = 0;
  std::size_t total = 0;
  for (const auto& fn : thunk.program.module.functions) {
    std::size_t size = 0;
    walk(fn->body, [&](const ir::Op& op) { size += 1 + op.results.size(); });
    largest = std::max(largest, size);
    total += size;
  }
  return {largest, total};
}

TEST_CASE("a long straight line is cut into small functions") {
  constexpr int length = 2000;
  std::string text = "func @f(%s0: f64) -> f64 {\n";
  double value = 1;
  double slope = 1;
  for (int k = 0; k < length; ++k) {
    text += "%s" + to_string(k + 1) + " = sin %s" + to_string(k) + "\n";
    slope *= std::cos(value);
    value = std::sin(value);
  }
  Prepared thunk(text + "return %s" + to_string(length) + "\n}", signature(Mode::reverse, "a:a"));
  CHECK(thunk({1, 1})[1] / slope == doctest::Approx(1));
  CHECK(sizes(thunk).first < 2000);
}

TEST_CASE("many variables under a deep chain of branches do not make quadratic code") {
  constexpr int count = 200;
  std::string text = "func @f(%which: f64";
  for (int k = 0; k < count; ++k) text += ", %x" + to_string(k) + ": f64";
  text += ") -> f64 {\n%v = var 0.0\n";
  for (int k = 0; k < count; ++k) {
    const std::string n = to_string(k);
    text.append("%c").append(n).append(" = eq %which, ").append(n).append(".0\nif %c").append(n);
    text.append(" {\n%e").append(n).append(" = exp %x").append(n);
    text.append("\nwrite %v, %e").append(n).append("\n} else {\n");
  }
  for (int k = 0; k < count; ++k) text += "}\n";
  Prepared thunk(text + "%y = read %v\nreturn %y\n}",
                 signature(Mode::reverse, "c" + std::string(count, 'a') + ":a"));
  CHECK(sizes(thunk).second < 60 * count);

  std::vector<double> arguments(count + 2);
  arguments.front() = 150;
  arguments.back() = 3;
  std::vector<double> expected(count + 1);
  expected[0] = 1;
  expected[1 + 150] = 3;
  CHECK(thunk(arguments) == expected);
}

}  // namespace
}  // namespace adjoin::testing
