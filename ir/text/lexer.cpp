// Cuts IR text into tokens, and hands them to the parsers.
#include "ir/text/lexer.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "ir/verify/limits.h"

namespace adjoin::ir::text {
namespace {

constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }
bool is_continuation(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U; }

// How many bytes the first character of `text` takes, or 0 if it is not UTF-8.
std::size_t character_length(std::string_view text) {
  const auto first = static_cast<unsigned char>(text[0]);
  if (first < 0x80) return 1;
  if (first < 0xC2 || first > 0xF4) return 0;
  const std::size_t length = 2U + (first >= 0xE0 ? 1U : 0U) + (first >= 0xF0 ? 1U : 0U);
  if (text.size() < length) return 0;
  if (!std::ranges::all_of(text.substr(1, length - 1), is_continuation)) return 0;
  const auto second = static_cast<unsigned char>(text[1]);
  const bool overlong = (first == 0xE0 && second < 0xA0) || (first == 0xF0 && second < 0x90);
  const bool unassignable = (first == 0xED && second > 0x9F) || (first == 0xF4 && second > 0x8F);
  return overlong || unassignable ? 0 : length;
}

class Scanner {
 public:
  Scanner(std::string_view text, const std::string& source_name)
      : text_(text), source_name_(source_name) {
    if (text_.starts_with("\xFF\xFE") || text_.starts_with("\xFE\xFF")) {
      fail("this text is UTF-16 or UTF-32; save it as UTF-8");
    }
    if (text_.starts_with(byte_order_mark)) text_.remove_prefix(byte_order_mark.size());
    if (text_.size() > max_text_bytes) {
      fail("the text is longer than " + std::to_string(max_text_bytes >> 20) + " MiB" + too_large);
    }
  }

  Token scan() {
    const bool spaced = skip_blanks();
    Token token{.spaced = spaced, .line = line_, .column = column_};
    const std::size_t start = at_;
    if (!done()) token.kind = scan_kind();
    token.text = text_.substr(start, at_ - start);
    return token;
  }

 private:
  [[nodiscard]] bool done() const { return at_ == text_.size(); }
  [[nodiscard]] char peek(std::size_t ahead = 0) const {
    return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0';
  }

  // A line ends in LF, CRLF or CR. The CR of a CRLF counts as a blank.
  [[nodiscard]] bool at_line_end() const {
    return peek() == '\n' || (peek() == '\r' && peek(1) != '\n');
  }

  void advance() {
    if (at_line_end()) {
      ++line_;
      column_ = 1;
    } else if (!is_continuation(peek())) {
      ++column_;
    }
    ++at_;
  }

  [[noreturn]] void fail(const std::string& message) const {
    throw Error(Fault::invalid_ir, message, {source_name_, line_, column_});
  }

  bool skip_blanks() {
    const std::size_t start = at_;
    while (peek() == ' ' || peek() == '\t' || peek() == '\f' ||
           (peek() == '\r' && !at_line_end())) {
      advance();
    }
    if (peek() == ';') {
      while (!done() && !at_line_end()) advance();
    }
    return at_ != start;
  }

  TokenKind scan_kind() {
    const char first = at_line_end() ? '\n' : peek();
    if (first == '"') return scan_string();
    if (first == '%') return scan_sigil(TokenKind::value);
    if (first == '@') return scan_sigil(TokenKind::global);
    if (first == '^') return scan_sigil(TokenKind::label);
    if (is_digit(first) || (first == '-' && peek(1) != '>')) return scan_number();
    if (is_name_byte(first)) {
      scan_name();
      return TokenKind::word;
    }
    if (std::string_view("\n(){}[],:=#-").find(first) == std::string_view::npos) {
      fail(first > ' ' && first <= '~'
               ? std::string("unexpected `") + first + "`; a comment starts with `;`"
               : "unexpected control character " + std::to_string(int{first}) + "; IR is text");
    }
    advance();
    if (first == '-') advance();
    return first == '\n' ? TokenKind::newline : TokenKind::punctuation;
  }

  void scan_name() {
    while (is_name_byte(peek())) {
      const std::size_t length = character_length(text_.substr(at_));
      if (length == 0) fail("this is not UTF-8");
      for (std::size_t k = 0; k < length; ++k) advance();
    }
  }

  TokenKind scan_sigil(TokenKind kind) {
    if (!is_name_byte(peek(1))) fail(std::string("expected a name after `") + peek() + "`");
    advance();
    scan_name();
    return kind;
  }

  // Takes all that could belong to a number, so that `12x` is one bad number and not two tokens.
  TokenKind scan_number() {
    advance();
    scan_name();
    const bool in_exponent = text_[at_ - 1] == 'e' || text_[at_ - 1] == 'E';
    if (in_exponent && (peek() == '-' || peek() == '+') && is_digit(peek(1))) {
      advance();
      scan_name();
    }
    return TokenKind::number;
  }

  TokenKind scan_string() {
    for (advance(); peek() != '"'; advance()) {
      if (done() || peek() == '\n') fail("this string has no closing quote on its line");
      if (peek() != '\\') continue;
      if (peek(1) != '"' && peek(1) != '\\' && peek(1) != 'n') {
        fail(R"(unknown escape; a string may hold \", \\ and \n)");
      }
      advance();
    }
    advance();
    return TokenKind::string;
  }

  std::string_view text_;
  const std::string& source_name_;
  std::size_t at_ = 0;
  int line_ = 1;
  int column_ = 1;
};

}  // namespace

bool is_name_byte(char byte) {
  return is_digit(byte) || (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') ||
         byte == '_' || byte == '.' || static_cast<unsigned char>(byte) >= 0x80;
}

std::string Token::quoted() const {
  if (is(TokenKind::newline)) return "the end of the line";
  if (is(TokenKind::end)) return "the end of the text";
  if (is(TokenKind::string)) return "a string";
  return "`" + std::string(text) + "`";
}

Lexer::Lexer(std::string_view text, std::string source_name)
    : source_name_(std::move(source_name)) {
  Scanner scanner(text, source_name_);
  while (tokens_.empty() || !tokens_.back().is(TokenKind::end)) {
    const Token token = scanner.scan();
    const bool blank_line =
        token.is(TokenKind::newline) && (tokens_.empty() || tokens_.back().is(TokenKind::newline));
    if (!blank_line) tokens_.push_back(token);
    if (token.text.size() > max_token_bytes) {
      fail(token,
           "a name, number or string has at most " + std::to_string(max_token_bytes) + " bytes");
    }
    if (tokens_.size() > max_tokens) {
      fail(token, "the text has more than " + std::to_string(max_tokens) + " tokens" + too_large);
    }
  }
}

const Token& Lexer::peek(std::size_t ahead) const {
  return tokens_[std::min(place_ + ahead, tokens_.size() - 1)];
}

const Token& Lexer::next() {
  const Token& token = peek();
  if (!token.is(TokenKind::end)) ++place_;
  return token;
}

bool Lexer::accept(std::string_view spelling) {
  if (!peek().is(spelling)) return false;
  next();
  return true;
}

bool Lexer::accept_below(std::string_view spelling) {
  if (peek().is(TokenKind::newline) && peek(1).is(spelling)) next();
  return accept(spelling);
}

void Lexer::skip_newlines() {
  if (peek().is(TokenKind::newline)) next();
}

void Lexer::expect(std::string_view spelling) {
  if (!accept(spelling)) expected("`" + std::string(spelling) + "`");
}

const Token& Lexer::expect(TokenKind kind, std::string_view what) {
  if (!peek().is(kind)) expected(what);
  return next();
}

std::string Lexer::expect_string(std::string_view what) {
  const std::string_view written = expect(TokenKind::string, what).text;
  std::string content;
  for (std::size_t k = 1; k + 1 < written.size(); ++k) {
    const bool escaped = written[k] == '\\';
    if (escaped) ++k;
    content += escaped && written[k] == 'n' ? '\n' : written[k];
  }
  return content;
}

std::int64_t Lexer::expect_integer(std::string_view what, std::int64_t least, std::int64_t most) {
  const Token& token = expect(TokenKind::number, what);
  const char* const start = token.text.data();
  const char* const end = start + token.text.size();
  std::int64_t number = 0;
  const auto [stop, status] = std::from_chars(start, end, number);
  if (status != std::errc() || stop != end || number < least || number > most) {
    fail(token, "expected " + std::string(what) + " from " + std::to_string(least) + " to " +
                    std::to_string(most) + ", but found " + token.quoted());
  }
  return number;
}

SourcePosition Lexer::position(const Token& token) const {
  return {source_name_, token.line, token.column};
}

void Lexer::fail(const Token& token, const std::string& message) const {
  throw Error(Fault::invalid_ir, message, position(token));
}

void Lexer::expected(std::string_view what) const {
  fail(peek(), "expected " + std::string(what) + ", but found " + peek().quoted());
}

}  // namespace adjoin::ir::text
