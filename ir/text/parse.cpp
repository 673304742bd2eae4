// Reads a module in two rounds: layouts and the headers of functions, and then the bodies, whose
// types depend on declarations that may come later in the text.
#include "ir/text/parse.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "ir/text/lexer.h"
#include "ir/text/literals.h"
#include "ir/text/parse_body.h"
#include "ir/verify/limits.h"
#include "ir/verify/types.h"

namespace adjoin::ir {
namespace text {
namespace {

std::int64_t round_up(std::int64_t offset, std::int64_t alignment) {
  return (offset + alignment - 1) / alignment * alignment;
}

std::int64_t read_bytes(Lexer& lexer, std::string_view what) {
  return lexer.expect_integer(what, 0, max_layout_size);
}

void read_field(Lexer& lexer, std::vector<Field>& fields) {
  if (fields.size() == max_fields) {
    lexer.fail(lexer.peek(),
               "a layout has at most " + std::to_string(max_fields) + " fields; use an array");
  }
  Field field;
  if (lexer.peek().is(TokenKind::word) || lexer.peek().is(TokenKind::number)) {
    field.name = lexer.next().text;
  } else {
    field.name = lexer.expect_string("a field's name");
  }
  lexer.expect(":");
  field.type = read_type(lexer);
  if (lexer.accept("at")) {
    field.offset = read_bytes(lexer, "an offset");
  } else if (!fields.empty()) {
    field.offset =
        round_up(fields.back().offset + fields.back().type.size(), field.type.alignment());
  }
  fields.push_back(std::move(field));
}

ArrayStorage read_array_storage(Lexer& lexer) {
  ArrayStorage array{.type = read_type(lexer)};
  lexer.expect("shape");
  array.shape_offset = read_bytes(lexer, "an offset");
  lexer.expect("data");
  array.data_offset = read_bytes(lexer, "an offset");
  array.indirect = lexer.accept("indirect");
  return array;
}

std::int64_t size_as_c_struct(const Layout& layout) {
  std::int64_t end = 0;
  std::int64_t alignment = 1;
  for (const Field& field : layout.fields) {
    end = std::max(end, field.offset + field.type.size());
    alignment = std::max(alignment, field.type.alignment());
  }
  return round_up(end, alignment);
}

class ModuleParser {
 public:
  ModuleParser(std::string_view text, const std::string& source_name) : lexer_(text, source_name) {}

  Module run(const PrimitiveLookup& find_primitive) {
    while (!lexer_.peek().is(TokenKind::end)) {
      if (lexer_.peek().is("layout")) {
        read_layout();
      } else if (lexer_.peek().is("func")) {
        read_header();
      } else if (lexer_.peek().is("rule")) {
        read_rule();
      } else {
        lexer_.expected("`func`, `layout` or `rule`");
      }
      lexer_.skip_newlines();
    }
    for (const auto& [name, layout] : module_.layouts) verify_layout(module_, layout);
    std::int64_t size = 0;
    for (const Header& header : headers_) {
      lexer_.seek(header.body);
      BodyParser(lexer_, module_, *header.fn, find_primitive, size)
          .read_function(header.parameters);
    }
    return std::move(module_);
  }

 private:
  struct Header {
    Function* fn = nullptr;
    std::vector<const Token*> parameters;
    std::size_t body = 0;  // the place of its `{`
  };

  void read_layout() {
    const Token& start = lexer_.next();
    const Token& name = lexer_.expect(TokenKind::global, "a layout's name, such as @Point");
    Layout layout{.name = std::string(name.name())};
    if (module_.layouts.contains(layout.name)) {
      lexer_.fail(name, "layout @" + layout.name + " is declared twice");
    }
    if (module_.layouts.size() == max_layouts) {
      lexer_.fail(name, "a text has at most " + std::to_string(max_layouts) +
                            " layouts; declare only those that it uses");
    }
    layout.location = module_.add_location({.position = lexer_.position(start)});
    const bool sized = lexer_.accept("size");
    if (sized) layout.size = read_bytes(lexer_, "a size");
    if (lexer_.accept("array")) layout.array = read_array_storage(lexer_);
    if (lexer_.accept("{")) {
      lexer_.list_until("}", [&] { read_field(lexer_, layout.fields); });
    } else if (!sized && !layout.array) {
      lexer_.expected("`{`, `size` or `array`");
    }
    if (!sized && layout.array) lexer_.fail(name, "a layout with `array` needs a `size`");
    if (!sized) layout.size = size_as_c_struct(layout);
    module_.layouts.emplace(name.name(), std::move(layout));
  }

  void read_header() {
    const Token& start = lexer_.next();
    const Token& name = lexer_.expect(TokenKind::global, "a function's name, such as @f");
    if (module_.find(std::string(name.name())) != nullptr) {
      lexer_.fail(name, "function " + std::string(name.text) + " is defined twice");
    }
    Function& fn = module_.add_function(std::string(name.name()));
    Header header{.fn = &fn};
    lexer_.expect("(");
    lexer_.list_until(")", [&] {
      header.parameters.push_back(&lexer_.expect(TokenKind::value, "a parameter, such as %x"));
      lexer_.expect(":");
      fn.add_parameter(read_type(lexer_));
    });
    // Until the body is read, these tell callers the types of the results.
    if (lexer_.accept("->")) {
      for (const Type& type : read_types(lexer_)) fn.body.yields.push_back(fn.zero(type));
    }
    fn.never_inline = lexer_.accept("noinline");
    fn.location = read_location(lexer_, module_, start);
    header.body = lexer_.place();
    headers_.push_back(std::move(header));
    skip_body(name);
  }

  // The verifier checks that it is complete, and that its functions fit.
  void read_rule() {
    const Token& start = lexer_.next();
    const auto read_name = [&] {
      return std::string(lexer_.expect(TokenKind::global, "a function's name, such as @f").name());
    };
    Rule rule{.function = read_name(), .is_inactive = lexer_.accept("inactive")};
    if (!rule.is_inactive) {
      lexer_.expect("(");
      lexer_.list_until(")", [&] {
        rule.active.push_back(lexer_.accept("active"));
        if (!rule.active.back() && !lexer_.accept("const")) lexer_.expected("`active` or `const`");
      });
      if (lexer_.accept_below("forward")) rule.forward = read_name();
      if (lexer_.accept_below("augmented")) rule.augmented = read_name();
      if (lexer_.accept_below("reverse")) rule.reverse = read_name();
    }
    rule.location = read_location(lexer_, module_, start);
    module_.rules.push_back(std::move(rule));
  }

  void skip_body(const Token& name) {
    lexer_.expect("{");
    for (int depth = 1; depth > 0;) {
      const Token& token = lexer_.next();
      if (token.is("{")) ++depth;
      if (token.is("}")) --depth;
      if (token.is(TokenKind::end) || token.is("func") || token.is("layout")) {
        lexer_.fail(token, "a `}` is missing in " + std::string(name.text) +
                               ", which starts on line " + std::to_string(name.line));
      }
    }
  }

  Lexer lexer_;
  Module module_;
  std::vector<Header> headers_;
};

}  // namespace
}  // namespace text

Module parse(std::string_view text, const std::string& source_name,
             const PrimitiveLookup& find_primitive) {
  return text::ModuleParser(text, source_name).run(find_primitive);
}

Type parse_type(std::string_view text) {
  text::Lexer lexer(text, "<type>");
  Type type = text::read_type(lexer);
  lexer.skip_newlines();
  lexer.expect(text::TokenKind::end, "the end of the type");
  return type;
}

}  // namespace adjoin::ir
