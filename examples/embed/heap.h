/* A copying collector with two spaces, and all that it needs to know of Adjoin. */
#ifndef MOTE_HEAP_H
#define MOTE_HEAP_H

#include "object.h"

enum { STACK_SLOTS = 1 << 16 };

/* Who keeps alive the objects that a tape refers to. */
typedef enum {
  TAPES_TRACED,  /* the pullback object that owns it, so a cycle through it can be collected */
  TAPES_ROOTED,  /* Adjoin, through the `root` hook, until it is dropped */
  TAPES_UNROOTED /* nobody: a bug on purpose, to show that the tests would notice one */
} TapePolicy;

typedef struct {
  char* start;
  size_t mapped;
} Space;

typedef struct {
  bool stress; /* move every object at every allocation and safepoint */
  TapePolicy tapes;
  int64_t fail_countdown; /* if positive, the allocation that brings it to zero fails */

  Space space;
  char* free;
  char* limit;

  /* The roots: the interpreter's stack, and what Adjoin has registered. */
  Object* stack[STACK_SLOTS];
  Object** top;
  adjoin_roots** roots;
  size_t root_count;
  size_t root_capacity;

  Pullback* pullbacks; /* the newest */
  int64_t tape_bytes;
  int64_t tape_limit;
  long collections;
} Heap;

/* Gives a zeroed object, or NULL. Every other object may have moved: hold them in the stack. */
Object* heap_allocate(Heap* heap, Type* type, size_t bytes);
Object* heap_allocate_array(Heap* heap, Type* type, const int64_t* shape);

/* Moves every live object, and makes room for `extra` bytes. False if there is no memory. */
bool heap_collect(Heap* heap, size_t extra);

void heap_root(Heap* heap, adjoin_roots* roots);
void heap_unroot(Heap* heap, adjoin_roots* roots);

/* Finalises and frees every object. */
void heap_clear(Heap* heap);

#endif
