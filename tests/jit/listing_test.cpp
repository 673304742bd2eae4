// What LLVM is allowed to do to a loop, and what it does.
#include <doctest/doctest.h>

#include "jit/machine.h"
#include "tests/jit/native.h"

namespace adjoin::testing {
namespace {

std::string sum_of(const std::string& term, const std::string& type, const std::string& add) {
  return "func @f(%x: " + type + "[::1]) -> " + type + " {\n%n = dim #0 %x\n" +
         "%s = for %i in 0 to %n carry(%acc = zero:" + type + ") {\n%v = load.unchecked %x[%i]\n" +
         "%y = " + term + "\n%next = " + add + " %acc, %y\nyield %next\n}\nreturn %s\n}";
}

bool shows(const std::string& text, const std::string& words, const jit::Options& options = {}) {
  return jit::listing(core_program(text), options, jit::Listing::llvm).find(words) !=
         std::string::npos;
}

}  // namespace

TEST_CASE("math functions are vectorised at the CPU's full width") {
  const jit::Machine& machine = jit::Machine::host();
  for (const std::string name : {"exp", "log", "sin", "cos", "tanh", "pow"}) {
    for (const int bits : {32, 64}) {
      const int arity = name == "pow" ? 2 : 1;
      const auto variants = machine.vector_variants(bits == 32 ? name + "f" : name, arity, bits);
      REQUIRE(!variants.empty());
      CHECK(variants.back().lanes * bits == machine.vector_bits);
      const std::string text = sum_of(name + (arity == 2 ? " %v, %v" : " %v"),
                                      "f" + std::to_string(bits), "add.reassoc");
      const bool is_inline = name == "exp" || name == "tanh";
      const std::string assembly = jit::listing(core_program(text), {}, jit::Listing::assembly);
      CHECK_MESSAGE((assembly.find(variants.back().symbol) == std::string::npos) == is_inline,
                    name);
      const auto has_lanes = [&](int count) {
        return shows(text, "fmuladd.v" + std::to_string(count));
      };
      if (is_inline)
        CHECK((has_lanes(variants.back().lanes) || has_lanes(2 * variants.back().lanes)));
    }
  }
}

TEST_CASE("a sum is reordered only where the IR allows it, and never when strict") {
  const std::string free_sum = sum_of("log %v", "f64", "add.reassoc");
  CHECK(shows(free_sum, "vector.reduce.fadd"));
  CHECK(!shows(sum_of("mul %v, %v", "f64", "add"), "reassoc"));
  for (const char* liberty : {"reassoc", "contract", "_ZGV"}) {
    CHECK(!shows(free_sum, liberty, {.strict = true}));
  }
  for (const char* liberty : {"nnan", "ninf", "fast"}) CHECK(!shows(free_sum, liberty));
}

TEST_CASE("a cold loop is not vectorised") {
  std::string text = sum_of("mul %v, %v", "f64", "add.reassoc");
  CHECK(shows(text, "x double>"));
  CHECK(!shows(text.replace(text.find("for"), 3, "for.cold"), "x double>"));
}

TEST_CASE("a moving collector costs an inner loop nothing") {
  const std::string text = R"(func @f(%x: f64[::1], %y: f64[::1], %n: i64) {
    for %step in 0 to %n {
      safepoint %n
      for %i in 0 to %n {
        %v = load.unchecked %x[%i]
        accumulate.unchecked %y[%i], %v
      }
    }
  })";
  CHECK(shows(text, "x double>", {.host_collector = true, .objects_move = true}));
}

}  // namespace adjoin::testing
