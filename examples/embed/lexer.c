/* Tokens: numbers, strings without escapes, names and symbols. A comment runs from # to the end of
 * its line. */
#include "lexer.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char* const keywords[] = {
    "and", "break", "catch",  "else",   "false", "fn",   "for", "if",    "in", "is",
    "nil", "not",   "record", "return", "throw", "true", "try", "while", "or", NULL};
static const char* const pairs[] = {"..", "=>", "==", "!=", "<=", ">=", NULL};

void syntax_error(Place place, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fprintf(stderr, "%s:%d:%d: ", place.file, place.line, place.column);
  vfprintf(stderr, format, arguments);
  fputc('\n', stderr);
  va_end(arguments);
  exit(1);
}

static bool is_among(const char* const* words, const char* text, size_t length) {
  for (; *words; ++words) {
    if (strlen(*words) == length && strncmp(*words, text, length) == 0) return true;
  }
  return false;
}

static const char* skip_space(Lexer* lexer, const char* next) {
  lexer->starts_line = false;
  while (isspace((unsigned char)*next) || *next == '#') {
    if (*next == '\n') {
      ++lexer->place.line;
      lexer->line_start = next + 1;
      lexer->starts_line = true;
    }
    next += *next == '#' ? strcspn(next, "\n") : 1;
  }
  return next;
}

static size_t number_length(const char* start) {
  char* end = NULL;
  strtod(start, &end);
  return (size_t)(end - start) - (end[-1] == '.'); /* the dot of "0..n" is not the number's */
}

void advance(Lexer* lexer) {
  const char* start = skip_space(lexer, lexer->start + lexer->length);
  size_t length = 0;
  lexer->place.column = (int)(start - lexer->line_start) + 1;
  if (*start == '\0') {
    lexer->kind = TOKEN_END;
  } else if (isdigit((unsigned char)*start)) {
    lexer->kind = TOKEN_NUMBER;
    length = number_length(start);
  } else if (*start == '"') {
    lexer->kind = TOKEN_STRING;
    length = strcspn(start + 1, "\"\n") + 2;
    if (start[length - 1] != '"') syntax_error(lexer->place, "this string has no end");
  } else if (isalpha((unsigned char)*start) || *start == '_') {
    while (isalnum((unsigned char)start[length]) || start[length] == '_') ++length;
    lexer->kind = is_among(keywords, start, length) ? TOKEN_SYMBOL : TOKEN_NAME;
  } else {
    lexer->kind = TOKEN_SYMBOL;
    length = is_among(pairs, start, 2) ? 2 : 1;
  }
  lexer->start = start;
  lexer->length = length;
}

Lexer lexer_open(const char* file, const char* source) {
  Lexer lexer = {.start = source, .line_start = source, .place = {file, 1, 1}};
  advance(&lexer);
  return lexer;
}

bool looking_at(const Lexer* lexer, const char* symbol) {
  return lexer->kind == TOKEN_SYMBOL && lexer->length == strlen(symbol) &&
         strncmp(lexer->start, symbol, lexer->length) == 0;
}

bool accept(Lexer* lexer, const char* symbol) {
  const bool found = looking_at(lexer, symbol);
  if (found) advance(lexer);
  return found;
}

void expect(Lexer* lexer, const char* symbol) {
  if (!accept(lexer, symbol)) syntax_error(lexer->place, "expected '%s'", symbol);
}
