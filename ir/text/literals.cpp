// Reads and writes the parts of the text that name no value: types, literals, strings, locations.
#include "ir/text/literals.h"

#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <utility>

#include "ir/verify/limits.h"
#include "ir/verify/types.h"

namespace adjoin::ir::text {
namespace {

constexpr std::array<std::pair<std::string_view, TypeKind>, 9> simple_types{{
    {"bool", TypeKind::boolean},
    {"i8", TypeKind::i8},
    {"i16", TypeKind::i16},
    {"i32", TypeKind::i32},
    {"i64", TypeKind::i64},
    {"f32", TypeKind::f32},
    {"f64", TypeKind::f64},
    {"any", TypeKind::any},
    {"tape", TypeKind::tape},
}};

constexpr std::uint64_t exponent_bits = std::uint64_t{0x7FF} << 52U;
constexpr std::uint64_t fraction_bits = (std::uint64_t{1} << 52U) - 1;
constexpr std::uint64_t usual_nan_fraction = std::uint64_t{1} << 51U;

class TypeReader {
 public:
  explicit TypeReader(Lexer& lexer) : lexer_(lexer) {}

  Type read() {
    const Token& start = lexer_.peek();
    Type type = read_nested(0);
    if (const auto fault = fault_in(type, nullptr)) lexer_.fail(start, *fault);
    return type;
  }

  // In `load zero:f64[] []`, only the space tells the indices from the type.
  bool stop_at_space = false;

 private:
  void check_depth(int depth) const {
    if (depth <= max_nesting) return;
    lexer_.fail(lexer_.peek(), "types nest more than " + std::to_string(max_nesting) + " deep");
  }

  Type read_nested(int depth) {
    check_depth(depth);
    const int outer_height = std::exchange(height_, 0);
    Type type = read_base(depth);
    while (lexer_.peek().is("[") && !(stop_at_space && lexer_.peek().spaced)) {
      check_depth(++height_);
      type = read_axes(std::move(type));
    }
    height_ = std::max(outer_height, height_ + 1);
    return type;
  }

  Type read_base(int depth) {
    if (lexer_.peek().is("(")) return Type::tuple(read_members(depth));
    if (lexer_.accept("union")) return Type::union_of(read_members(depth));
    if (lexer_.peek().is(TokenKind::global)) return Type::object(std::string(lexer_.next().name()));
    if (lexer_.accept("c64")) return Type::tuple({TypeKind::f32, TypeKind::f32});
    if (lexer_.accept("c128")) return Type::tuple({TypeKind::f64, TypeKind::f64});
    for (const auto& [name, kind] : simple_types) {
      if (lexer_.accept(name)) return kind;
    }
    lexer_.expected("a type, such as f64, i64, bool, f64[::1], (f64, i64) or @Layout");
  }

  std::vector<Type> read_members(int depth) {
    std::vector<Type> members;
    lexer_.expect("(");
    lexer_.list_until(")", [&] { members.push_back(read_nested(depth + 1)); });
    return members;
  }

  Type read_axes(Type element) {
    int rank = 0;
    int unit_axis = no_axis;
    lexer_.expect("[");
    lexer_.list_until("]", [&] {
      const Token& start = lexer_.peek();
      if (!lexer_.accept(":")) lexer_.expected("an axis, `:` or `::1`");
      if (lexer_.accept(":")) {
        lexer_.expect("1");
        if (unit_axis != no_axis) lexer_.fail(start, "only one axis can be marked `::1`");
        unit_axis = rank;
      }
      if (++rank > max_rank) {
        lexer_.fail(start, "an array has at most " + std::to_string(max_rank) + " axes");
      }
    });
    return Type::array(std::move(element), rank, unit_axis);
  }

  Lexer& lexer_;
  int height_ = 0;  // of the type being read; `T[][]` nests without any recursion here
};

template <class Number, class... Format>
std::optional<Number> whole_number(std::string_view text, Format... format) {
  Number number{};
  const char* const start = text.data();
  const char* const end = start + text.size();
  const auto [stop, status] = std::from_chars(start, end, number, format...);
  return status == std::errc() && stop == end ? std::optional(number) : std::nullopt;
}

bool is_integer_text(std::string_view text) {
  return text.find_first_not_of("-0123456789") == std::string_view::npos;
}

// An integer has no sign, so one with a stated type may be written in either range.
std::optional<std::int64_t> integer_of(std::string_view text, int bits, bool stated) {
  const int spare = 64 - bits;
  if (const auto number = whole_number<std::int64_t>(text)) {
    if ((*number << spare) >> spare == *number) return number;
  }
  const auto number = whole_number<std::uint64_t>(text);
  if (!stated || !number || (*number << spare) >> spare != *number) return std::nullopt;
  return static_cast<std::int64_t>(*number << spare) >> spare;
}

std::optional<double> real_of(std::string_view text) {
  const std::string_view magnitude = text.substr(text.starts_with('-') ? 1 : 0);
  if (!magnitude.starts_with("nan.")) return whole_number<double>(text);
  const auto fraction = whole_number<std::uint64_t>(magnitude.substr(4), 16);
  if (!fraction || *fraction == 0 || *fraction > fraction_bits) return std::nullopt;
  return std::copysign(std::bit_cast<double>(exponent_bits | *fraction),
                       text.starts_with('-') ? -1.0 : 1.0);
}

template <class Number, class... Format>
std::string digits(Number number, Format... format) {
  std::array<char, 32> buffer{};
  return {buffer.data(),
          std::to_chars(buffer.data(), buffer.data() + buffer.size(), number, format...).ptr};
}

std::string real_text(double number, const Type& type) {
  if (std::isnan(number)) {
    const std::uint64_t fraction = std::bit_cast<std::uint64_t>(number) & fraction_bits;
    return std::string(std::signbit(number) ? "-nan" : "nan") +
           (fraction == usual_nan_fraction ? "" : "." + digits(fraction, 16));
  }
  std::string text = digits(number);
  if (type.is(TypeKind::f32)) {
    // An f32 is read as a double and then rounded, which the shortest digits may not survive.
    const auto single = static_cast<float>(number);
    std::string shorter = digits(single);
    if (static_cast<float>(real_of(shorter).value_or(0)) == single) text = std::move(shorter);
  }
  return is_integer_text(text) ? text + ".0" : text;
}

}  // namespace

Type read_type(Lexer& lexer) { return TypeReader(lexer).read(); }

std::vector<Type> read_types(Lexer& lexer) {
  std::vector<Type> types{read_type(lexer)};
  while (lexer.accept(",")) types.push_back(read_type(lexer));
  return types;
}

bool starts_literal(const Token& token) {
  return token.is(TokenKind::number) || token.is("true") || token.is("false") || token.is("zero") ||
         token.is("inf") || token.is("nan") || token.text.starts_with("nan.");
}

Value* read_literal(Lexer& lexer, Function& fn) {
  const Token& token = lexer.next();
  if (token.is("true") || token.is("false")) return fn.boolean(token.is("true"));
  TypeReader types(lexer);
  types.stop_at_space = true;
  if (token.is("zero")) {
    lexer.expect(":");
    return fn.zero(types.read());
  }

  // `3:i32` has a type, but in `convert 3 : i32` the type is the operation's.
  const bool stated = lexer.peek().is(":") && !lexer.peek().spaced && !lexer.peek(1).spaced;
  Type type = is_integer_text(token.text) ? TypeKind::i64 : TypeKind::f64;
  if (stated) {
    lexer.next();
    type = types.read();
  }
  if (type.is_integer()) {
    if (const auto number = integer_of(token.text, type.bits(), stated)) {
      return fn.integer(*number, type);
    }
  } else if (type.is_float()) {
    if (const auto number = real_of(token.text)) return fn.real(*number, type);
  } else {
    lexer.fail(token, "a number cannot have type " + type.text() +
                          "; put a space before the `:` if that is the operation's type");
  }
  lexer.fail(token, token.quoted() + " is not a number that " + type.text() + " can hold");
}

LocationId read_location(Lexer& lexer, Module& module, const Token& start) {
  if (!lexer.accept("at")) return module.add_location({.position = lexer.position(start)});
  const auto read_count = [&](std::string_view what) {
    return static_cast<int>(lexer.expect_integer(what, 0, std::numeric_limits<int>::max()));
  };
  SourcePosition position{.file = lexer.expect_string("a file's name in quotes")};
  lexer.expect(":");
  position.line = read_count("a line");
  if (lexer.accept(":")) position.column = read_count("a column");
  return module.add_location({.position = std::move(position), .from_host = true});
}

std::string literal_text(const Value& constant) {
  const Type& type = constant.type;
  if (type.is(TypeKind::boolean)) return constant.integer != 0 ? "true" : "false";
  if (!type.is_scalar()) return "zero:" + type.text();
  const std::string number =
      type.is_float() ? real_text(constant.real, type) : std::to_string(constant.integer);
  return type.bits() == 64 ? number : number + ":" + type.text();
}

std::string string_text(std::string_view content) {
  std::string text = "\"";
  for (const char byte : content) {
    if (byte == '"' || byte == '\\' || byte == '\n') text += '\\';
    text += byte == '\n' ? 'n' : byte;
  }
  return text + '"';
}

}  // namespace adjoin::ir::text
