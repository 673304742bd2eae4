/* Splits Mote's source into tokens, one at a time. */
#ifndef MOTE_LEXER_H
#define MOTE_LEXER_H

#include "syntax.h"
#include "text.h"

typedef enum { TOKEN_END, TOKEN_NUMBER, TOKEN_STRING, TOKEN_NAME, TOKEN_SYMBOL } TokenKind;

/* The current token. Keywords are symbols. */
typedef struct {
  TokenKind kind;
  const char* start;
  size_t length;
  Place place;
  bool starts_line;
  const char* line_start;
} Lexer;

Lexer lexer_open(const char* file, const char* source);
void advance(Lexer* lexer);

bool looking_at(const Lexer* lexer, const char* symbol);
/* Passes the symbol if it is there. */
bool accept(Lexer* lexer, const char* symbol);
void expect(Lexer* lexer, const char* symbol);

__attribute__((noreturn)) void syntax_error(Place place, const char* format, ...) PRINTF_LIKE(2);

#endif
