/* Growing text and arenas, over malloc. */
#include "text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct Block {
  struct Block* next;
  double content[];
};

void* reallocate(void* memory, size_t bytes) {
  void* larger = realloc(memory, bytes);
  if (larger) return larger;
  fputs("mote: out of memory\n", stderr);
  exit(1);
}

void text_add_list(Text* text, const char* format, va_list arguments) {
  va_list copy;
  va_copy(copy, arguments);
  const size_t length = (size_t)vsnprintf(NULL, 0, format, copy);
  va_end(copy);
  if (text->length + length >= text->capacity) {
    text->capacity = 2 * (text->length + length) + 1;
    text->data = reallocate(text->data, text->capacity);
  }
  vsnprintf(text->data + text->length, length + 1, format, arguments);
  text->length += length;
}

void text_add(Text* text, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  text_add_list(text, format, arguments);
  va_end(arguments);
}

void* arena_zeroed(Arena* arena, size_t bytes) {
  struct Block* block = reallocate(NULL, sizeof *block + bytes);
  block->next = arena->blocks;
  arena->blocks = block;
  return memset(block->content, 0, bytes);
}

const char* arena_format(Arena* arena, const char* format, ...) {
  Text text = {0};
  va_list arguments;
  va_start(arguments, format);
  text_add_list(&text, format, arguments);
  va_end(arguments);
  const char* kept = memcpy(arena_zeroed(arena, text.length + 1), text.data, text.length);
  free(text.data);
  return kept;
}

void arena_free(Arena* arena) {
  while (arena->blocks) {
    struct Block* block = arena->blocks;
    arena->blocks = block->next;
    free(block);
  }
}
