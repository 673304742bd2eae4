// Cuts IR text into tokens, and hands them to the parsers.
//
// The whole text is cut at once, so that a parser can come back to a place: a function's body is
// read after every header, and a basic block after those that dominate it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ir/error.h"

namespace adjoin::ir::text {

enum class TokenKind : std::uint8_t {
  word,
  number,
  string,
  value,   // %name
  global,  // @name
  label,   // ^name
  punctuation,
  newline,
  end,
};

struct Token {
  TokenKind kind = TokenKind::end;
  bool spaced = false;    // white space comes before it
  std::string_view text;  // as written, with any sigil or quotes
  int line = 0;
  int column = 0;  // in characters

  [[nodiscard]] bool is(TokenKind other) const { return kind == other; }
  [[nodiscard]] bool is(std::string_view spelling) const { return text == spelling; }
  [[nodiscard]] std::string_view name() const { return text.substr(1); }
  // For messages.
  [[nodiscard]] std::string quoted() const;
};

// Ends a refusal of a program for its size.
inline constexpr const char* too_large =
    "; use loops and arrays in place of repeated code and long tuples";

// Whether a byte may be part of a name.
bool is_name_byte(char byte);

// A cursor over the tokens of a text, which must outlive it. Every fault is thrown as an Error.
class Lexer {
 public:
  Lexer(std::string_view text, std::string source_name);

  [[nodiscard]] const Token& peek(std::size_t ahead = 0) const;
  const Token& next();
  [[nodiscard]] std::size_t place() const { return place_; }
  void seek(std::size_t place) { place_ = place; }

  bool accept(std::string_view spelling);
  // The same, if need be on a later line.
  bool accept_below(std::string_view spelling);
  void skip_newlines();

  void expect(std::string_view spelling);
  const Token& expect(TokenKind kind, std::string_view what);
  std::string expect_string(std::string_view what);
  std::int64_t expect_integer(std::string_view what, std::int64_t least, std::int64_t most);

  // Reads items separated by commas, and then `close`. Lines may break between them.
  template <class ReadItem>
  void list_until(std::string_view close, const ReadItem& read_item) {
    while (!accept_below(close)) {
      skip_newlines();
      read_item();
      if (accept_below(close)) return;
      if (!accept(",")) expected("`,` or `" + std::string(close) + "`");
    }
  }

  [[nodiscard]] SourcePosition position(const Token& token) const;
  [[noreturn]] void fail(const Token& token, const std::string& message) const;
  [[noreturn]] void expected(std::string_view what) const;

 private:
  std::string source_name_;
  std::vector<Token> tokens_;  // the last is an `end`
  std::size_t place_ = 0;
};

}  // namespace adjoin::ir::text
