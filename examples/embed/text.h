/* Memory for what the collector does not manage: growing text, and arenas for syntax and types.
 * Running out of it ends the process. */
#ifndef MOTE_TEXT_H
#define MOTE_TEXT_H

#include <stdarg.h>
#include <stddef.h>

#define PRINTF_LIKE(index) __attribute__((format(printf, index, (index) + 1)))

void* reallocate(void* memory, size_t bytes);

/* Starts as {0}. Its owner frees `data`. */
typedef struct {
  char* data;
  size_t length;
  size_t capacity;
} Text;

void text_add(Text* text, const char* format, ...) PRINTF_LIKE(2);
void text_add_list(Text* text, const char* format, va_list arguments);

/* Starts as {0}. */
typedef struct {
  struct Block* blocks;
} Arena;

void* arena_zeroed(Arena* arena, size_t bytes);
const char* arena_format(Arena* arena, const char* format, ...) PRINTF_LIKE(2);
void arena_free(Arena* arena);

#endif
