// What cannot be differentiated is an error with its line, and never a zero.
#include <doctest/doctest.h>

#include <string>

#include "tests/support/modules.h"
#include "tests/support/prepared.h"

namespace adjoin::testing {
namespace {

using ad::Mode;
using doctest::Contains;
using ir::interpreter::Data;
using ir::interpreter::Outcome;

std::string objection(const std::string& type, Mode mode, std::string_view activities) {
  try {
    const Prepared thunk("func @f(%x: " + type + ") -> " + type + " at \"m.py\":7 {\nreturn %x\n}",
                         signature(mode, activities));
  } catch (const ir::Error& error) {
    CHECK(error.fault() == ir::Fault::invalid_activity);
    CHECK(error.position().line == 7);
    return error.what();
  }
  return "accepted";
}

TEST_CASE("an activity that does not suit its type says which one would") {
  CHECK(objection("i64", Mode::reverse, "a:c").c_str() == Contains("make it Const"));
  CHECK(objection("f64", Mode::reverse, "d:c").c_str() == Contains("make it Active"));
  CHECK(objection("f64[:]", Mode::reverse, "a:c").c_str() == Contains("make it Duplicated"));
  CHECK(objection("f64", Mode::forward, "a:c").c_str() == Contains("make it Duplicated"));
  CHECK(objection("(f64, f64[:])", Mode::split, "d:c").c_str() == Contains("MixedDuplicated"));
  CHECK(objection("f64[:]", Mode::reverse, "d:d").c_str() == Contains("split mode"));
  CHECK(objection("f64", Mode::reverse, "aa:c").c_str() == Contains("1 parameter"));
  CHECK(objection("tape", Mode::primal, "c:c").c_str() == Contains("new_tape"));
  CHECK(objection("(f64, i64[:])", Mode::split, "a:a") == "accepted");
}

// Runs `body`, from line 4, if %x is positive. It makes %z from %x and the constant %k.
std::string outcome_of(const std::string& body, double x) {
  Prepared thunk("func @f(%x: f64, %k: f64) -> f64 {\n%c = gt %x, 0.0\n%y = if %c {\n" + body +
                     "\nyield %z\n} else {\nyield %x\n}\nreturn %y\n}",
                 signature(Mode::reverse, "ac:a"));
  thunk.environment.host = [](const ir::Op& op, const Data&) {
    return Outcome{.results = Data(op.results.size(), {.real = 3})};
  };
  const Outcome outcome = thunk.call({{.real = x}, {.real = 2}, {.real = 1}});
  if (!outcome.failure) return std::to_string(static_cast<int>(outcome.results[1].real));
  CHECK(outcome.failure->cause == ir::interpreter::Cause::unsupported);
  return "line " + std::to_string(outcome.failure->position.line);
}

TEST_CASE("the bits of an active float are refused, but only when they are reached") {
  const std::string through_bits = "%b = bitcast %x : i64\n%z = bitcast %b : f64";
  CHECK(outcome_of(through_bits, 1) == "line 4");
  CHECK(outcome_of(through_bits, -1) == "1");
  CHECK(outcome_of("%b = bitcast %k : i64\n%r = bitcast %b : f64\n%z = mul %r, %x", 1) == "2");
  CHECK(outcome_of("%s = stop_gradient %x\n%b = bitcast %s : i64\n%z = bitcast %b : f64", 1) ==
        "0");
}

TEST_CASE("a host call is refused just where it could lose a derivative") {
  CHECK(outcome_of("%z = host.reads \"f\"(%x) : f64", 1) == "line 4");
  CHECK(outcome_of("host \"keep\"(%x)\n%z = neg %x", 1) == "line 4");
  CHECK(outcome_of("host.reads \"print\"(%x)\n%z = neg %x", 1) == "-1");
  CHECK(outcome_of("host.reads.watched \"copy\"(%x)\n%z = neg %x", 1) == "line 4");
  CHECK(outcome_of("host.reads.watched \"copy\"(%k)\n%z = neg %x", 1) == "-1");
  CHECK(outcome_of("%r = host \"random\"(%k) : f64\n%z = mul %r, %x", 1) == "3");
}

}  // namespace
}  // namespace adjoin::testing
