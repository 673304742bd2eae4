// The parser and the printer.
#include <doctest/doctest.h>

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <random>
#include <string>

#include "ir/builder.h"
#include "ir/text/parse.h"
#include "ir/text/print.h"
#include "ir/verify.h"
#include "tests/support/modules.h"

namespace adjoin::testing {
namespace {

using doctest::Contains;

std::string sample(const std::string& name) {
  return read_file(std::string(ADJOIN_TESTS_DIR) + "/ir/text/" + name);
}

doctest::String said_of(const std::string& text) { return complaint(text).c_str(); }

// The body starts on line 2.
doctest::String said_of_body(const std::string& body) {
  return said_of("func @f(%x: f64, %n: i64, %c: bool) {\n" + body + "\n}");
}

std::string repeated(const std::string& text, int count) {
  std::string all;
  for (int k = 0; k < count; ++k) all += text;
  return all;
}

TEST_CASE("every form of operation prints as it was written") {
  CHECK(print(load(sample("surface.ir"))) == sample("surface.ir"));
  const ir::Module core = load(sample("core.ir"));
  CHECK_NOTHROW(verify_core(core));
  CHECK(print(core) == sample("core.ir"));
}

TEST_CASE("floats survive printing, bit for bit") {
  std::mt19937_64 random(1);
  ir::Module module;
  ir::Function& fn = module.add_function("f");
  for (int k = 0; k < 2000; ++k) {
    const std::uint64_t bits = random();
    const std::uint64_t exponent = std::uint64_t{0x7FF} << 52U;
    for (const std::uint64_t pattern : {bits, bits | exponent, bits & ~exponent}) {
      fn.body.yields.push_back(fn.real(std::bit_cast<double>(pattern)));
    }
    const auto single = std::bit_cast<float>(static_cast<std::uint32_t>(bits));
    fn.body.yields.push_back(fn.real(single, ir::TypeKind::f32));
  }
  for (const double special : {0.0, -0.0, 1e22, 123456.0, 7.038531e-26, HUGE_VAL, -HUGE_VAL}) {
    fn.body.yields.push_back(fn.real(special));
    fn.body.yields.push_back(fn.real(special, ir::TypeKind::f32));
  }
  const ir::Module again = load(print(module));
  CHECK(std::ranges::equal(fn.body.yields, again.find("f")->body.yields, [](auto* a, auto* b) {
    return a->type == b->type &&
           std::bit_cast<std::uint64_t>(a->real) == std::bit_cast<std::uint64_t>(b->real);
  }));
}

TEST_CASE("names that clash, are empty or cannot be written are made distinct") {
  ir::Module module;
  ir::Function& fn = module.add_function("f");
  ir::Builder builder(fn, fn.body.ops);
  ir::Value* value = fn.add_parameter(ir::TypeKind::f64, "x");
  for (const char* name : {"x", "", "x.1", "0", "a b"}) {
    value = builder.unary(ir::Opcode::neg, value);
    value->name = name;
  }
  CHECK(print(module) == R"(func @f(%x: f64) {
  %x.2 = neg %x
  %1 = neg %x.2
  %x.1 = neg %1
  %0 = neg %x.1
  %2 = neg %0
}
)");
}

TEST_CASE("canonical text ignores names, labels, locations and layout") {
  const auto canonical = [](const char* text) {
    return print(load(text), {.locations = false, .names = false});
  };
  const std::string first = canonical(R"(func @f(%x: f64) at "a":1 { block ^a { break ^a } })");
  CHECK(first == canonical("\nfunc @f(%y: f64) {\n block ^b at \"b\":2 {\n break ^b ; out\n}\n}"));
  CHECK(first != canonical("func @f(%x: f32) { block ^a { break ^a } }"));
}

TEST_CASE("a byte order mark, CRLF, tabs, broken lists and no final newline are accepted") {
  const ir::Module module = load(
      "\xEF\xBB\xBF; 注释\r\nfunc @平方(\r\n\t%α: f64,\r\n) -> f64 {\r\n\t%β = mul %α, %α\r\n"
      "\tif true {\r\n\t}\r\n\telse {\r\n\t}\r\n\treturn %β\r\n}\r\n"
      "layout @L {\r\n\ta: i8,\r\n\tb: f64,\r\n\tc: i16\r\n}");
  CHECK(print(module) == R"(layout @L size 24 { a: i8 at 0, b: f64 at 8, c: i16 at 16 }

func @平方(%α: f64) -> f64 {
  %β = mul %α, %α
  if true {
  }
  return %β
}
)");
}

TEST_CASE("a bare CR ends a line, and a comment") {
  CHECK(said_of("; first\rfunc @f() {\r  neg 1 ; third\r  frob\r}") == Contains("test.ir:4:3:"));
}

TEST_CASE("an operation is located at the host's position, or else at its own") {
  const ir::Module module = load("func @f() {\n  %a = neg 1\n  %b = neg 2 at \"m.py\":7\n}");
  const auto& ops = module.find("f")->body.ops;
  const ir::Location& own = module.locations[ops[0]->location];
  CHECK((!own.from_host && own.position.file == "test.ir"));
  CHECK((own.position.line == 2 && own.position.column == 3));
  const ir::Location& host = module.locations[ops[1]->location];
  CHECK((host.from_host && host.position.file == "m.py" && host.position.line == 7));
}

TEST_CASE("a region whose every path exits needs no yield") {
  const ir::Module module =
      load("func @f(%c: bool) -> f64 { if %c { return 1.0 } else { return 2.0 } }");
  CHECK(module.find("f")->body.ops.back()->is(ir::Opcode::unreachable));
}

TEST_CASE("a syntax error gives its line, its column in characters, and its cause") {
  CHECK(said_of_body("%é = add %x, %y") == "test.ir:2:14: %y is not defined before this use");
  CHECK(said_of_body("%y = frob %x") == "test.ir:2:6: there is no operation `frob`");
  CHECK(said_of_body("%y = add.fast %x, %x") == Contains("no flag `.fast`"));
  CHECK(said_of_body("%y = add %x %x") == Contains("2:13: expected `,` or the end of the line"));
  CHECK(said_of_body("%x = neg %n") == Contains("%x is already defined, on line 1"));
  CHECK(said_of_body("if %c { %y = neg %x }\n%z = neg %y") == Contains("3:10: %y is not visible"));
  CHECK(said_of_body("%y = neg 300:i8") == Contains("not a number that i8 can hold"));
  CHECK(said_of_body("%y = neg 9223372036854775808") == Contains("that i64 can hold"));
  CHECK(said_of_body("%y = neg 1.5x") == Contains("`1.5x` is not a number"));
  CHECK(said_of_body("%y = neg %x : f64") == Contains("takes no type"));
  CHECK(said_of_body("%y, %z = neg %x") == Contains("2 results are named"));
  CHECK(said_of_body("%y = if %c { yield %x }") == Contains("needs an `else`"));
  CHECK(said_of_body("%y = block ^b { break ^b %x }") == Contains("state their types with `->`"));
  CHECK(said_of_body("%y = if %c { yield %x } else { yield %n }") ==
        Contains("2:32: `if` needs f64 from this region, but it yields i64"));
  CHECK(said_of_body("while { }") == Contains("must `yield` bool"));
  CHECK(said_of_body("break ^out") == Contains("no enclosing operation has the label ^out"));
  CHECK(said_of_body("return\n%y = neg %x") == Contains("3:1: nothing can follow `return`"));
  CHECK(said_of_body("return %x") == Contains("declared to return nothing"));
  CHECK(said_of_body("unsupported \"open") == Contains("no closing quote"));
  CHECK(said_of_body("%\xFF = neg %x") == Contains("not UTF-8"));
  CHECK(said_of_body(std::string(1, '\0')) == Contains("control character 0"));
  CHECK(said_of("func @f() -> f64 {\n}") == Contains("2:1: @f must `return` f64"));
  CHECK(said_of("func @f() {\nfunc @g() {}") == Contains("a `}` is missing in @f"));
  CHECK(said_of("func @f() {}\nfunc @f() {}") == Contains("2:6: function @f is defined twice"));
  CHECK(said_of("func @f(%x: float) {}") == Contains("1:13: expected a type"));
}

TEST_CASE("types are read alone, and print as they were written") {
  for (const char* text : {"f32", "()", "(f64)", "union(i8, (any, @L))[:, ::1][]", "tape"}) {
    CHECK(ir::parse_type(text).text() == text);
  }
  for (const char* text : {"", "f64 f64", "f64[::2]", "f64[::1, ::1]", "union()", "tape[:]"}) {
    CHECK_THROWS_AS(ir::parse_type(text), ir::Error);
  }
}

TEST_CASE("nesting is accepted up to its limit, and refused beyond it however deep") {
  const auto regions = [](int n) { return repeated("if %c {\n", n) + repeated("}\n", n); };
  CHECK(said_of_body(regions(1000)) == "");
  CHECK(said_of_body(regions(100000)) == Contains("1002:1: regions nest more than 1000 deep"));

  const auto said_of_type = [](const std::string& type) {
    return said_of("func @f(%x: " + type + ") {}");
  };
  CHECK(said_of_type(repeated("(", 1000) + "f64" + repeated(")", 1000)) == "");
  CHECK(said_of_type(repeated("(", 100000)) == Contains("types nest more than 1000 deep"));
  CHECK(said_of_type("f64" + repeated("[]", 100000)) == Contains("types nest more than 1000"));
  CHECK(said_of_type(repeated("(", 900) + "f64" + repeated(repeated("[]", 900) + ")", 900)) ==
        Contains("types nest more than 1000"));
  CHECK(said_of_type("f64[" + repeated(":, ", 31) + ":]") == "");
  CHECK(said_of_type("f64[" + repeated(":, ", 32) + ":]") == Contains("at most 32 axes"));
}

TEST_CASE("a type that doubles on each line is refused before it grows out of hand") {
  std::string body = "%t0 = tuple %x, %x\n";
  for (int k = 1; k < 100; ++k) {
    const std::string last = "%t" + std::to_string(k - 1);
    body += "%t" + std::to_string(k) + " = tuple " + last + ", " + last + "\n";
  }
  CHECK(said_of_body(body) == Contains("more than 65536 parts"));
}

TEST_CASE("damaged text is refused with a line, or else it verifies and round-trips") {
  std::mt19937_64 random(2);
  int accepted = 0;
  for (const std::string& original : {sample("surface.ir"), sample("core.ir")}) {
    for (int trial = 0; trial < 3000; ++trial) {
      std::string text = original;
      const std::size_t at = random() % text.size();
      const std::string patch = random() % 4 == 0
                                    ? std::string(1, static_cast<char>(random()))
                                    : text.substr(random() % text.size(), random() % 4);
      text.replace(at, random() % 4, patch);
      CAPTURE(text);
      std::string printed;
      try {
        printed = print(load(text));
      } catch (const ir::Error& error) {
        REQUIRE(error.fault() == ir::Fault::invalid_ir);
        REQUIRE(error.position().line > 0);
        continue;
      }
      ++accepted;
      REQUIRE(print(load(printed)) == printed);
    }
  }
  CHECK(accepted > 100);
}

}  // namespace
}  // namespace adjoin::testing
