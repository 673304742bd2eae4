/* Cheney's collector. Adjoin appears in three places: its registered roots are traced with the
 * stack, a pullback's tape is traced with its fields, and a dead pullback's tape is dropped. */
#include "heap.h"

#include <string.h>
#include <sys/mman.h>

#include "text.h"

enum { LEAST_ROOM = 1 << 20, LEAST_TAPE_ROOM = 8 << 20 };
static const size_t largest_object = (size_t)1 << 36;

static bool holds(Space space, const void* address) {
  return (uintptr_t)address - (uintptr_t)space.start < space.mapped;
}

/* A tape that is being pulled back is visited twice, so this must tolerate a new address. */
static Object* move(Heap* heap, Object* object) {
  if (!object || holds(heap->space, object)) return object;
  if (!object->type) return object->as.moved_to;
  Object* copy = memcpy(heap->free, object, object->as.bytes);
  heap->free += object->as.bytes;
  object->type = NULL;
  object->as.moved_to = copy;
  return copy;
}

static void visit(void** slot, void* heap) { *slot = move(heap, *slot); }

static void move_children(Heap* heap, Object* object) {
  Object** fields = fields_in(object);
  for (int k = 0; k < object->type->field_count; ++k) fields[k] = move(heap, fields[k]);
  if (object->type->kind == TYPE_PULLBACK && heap->tapes == TAPES_TRACED) {
    adjoin_tape* tape = ((Pullback*)object)->tape;
    if (tape) adjoin_tape_trace(tape, visit, heap);
  }
}

/* Dropping a tape calls the `unroot` and `tape_bytes` hooks, so this comes after the tracing. */
static void finalise_dead(Heap* heap) {
  Pullback** link = &heap->pullbacks;
  while (*link) {
    Pullback* old = *link;
    if (old->header.type) {
      adjoin_tape_drop(old->tape);
      *link = old->older;
    } else {
      *link = (Pullback*)old->header.as.moved_to;
      link = &(*link)->older;
    }
  }
}

/* Under stress the addresses are poisoned and never used again, so that a stale pointer faults at
 * once, even in generated code, which no sanitizer sees. */
static void retire(const Heap* heap, Space space) {
  if (!space.start) return;
  const int replace = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE;
  if (!heap->stress || mmap(space.start, space.mapped, PROT_NONE, replace, -1, 0) == MAP_FAILED) {
    munmap(space.start, space.mapped);
  }
}

bool heap_collect(Heap* heap, size_t extra) {
  const Space old = heap->space;
  const size_t used = old.start ? (size_t)(heap->free - old.start) : 0;
  const size_t room = extra + (heap->stress ? 1 : LEAST_ROOM);
  const size_t mapped = 2 * used + room;
  char* start = mmap(NULL, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return false;
  heap->space = (Space){start, mapped};
  heap->free = start;

  for (Object** slot = heap->stack; slot < heap->top; ++slot) *slot = move(heap, *slot);
  for (size_t k = 0; k < heap->root_count; ++k) adjoin_roots_trace(heap->roots[k], visit, heap);
  for (char* next = start; next < heap->free; next += ((Object*)next)->as.bytes) {
    move_children(heap, (Object*)next);
  }
  finalise_dead(heap);
  retire(heap, old);

  heap->limit = heap->free + (heap->free - start) + room;
  heap->tape_limit = 2 * heap->tape_bytes + LEAST_TAPE_ROOM;
  ++heap->collections;
  return true;
}

Object* heap_allocate(Heap* heap, Type* type, size_t bytes) {
  if (--heap->fail_countdown == 0) return NULL;
  if (bytes > largest_object) return NULL;
  bytes = (bytes + sizeof(double) - 1) / sizeof(double) * sizeof(double);
  /* A small pullback object may own a large tape, so tapes count towards a collection too. */
  const bool is_due = heap->stress || !heap->free || bytes > (size_t)(heap->limit - heap->free) ||
                      heap->tape_bytes > heap->tape_limit;
  if (is_due && !heap_collect(heap, bytes)) return NULL;

  Object* object = (Object*)heap->free; /* new pages are zero */
  heap->free += bytes;
  object->type = type;
  object->as.bytes = bytes;
  if (type->kind == TYPE_PULLBACK) {
    ((Pullback*)object)->older = heap->pullbacks;
    heap->pullbacks = (Pullback*)object;
  }
  return object;
}

Object* heap_allocate_array(Heap* heap, Type* type, const int64_t* shape) {
  const size_t shape_bytes = type->rank * sizeof *shape;
  double count = 1; /* which cannot overflow */
  for (int axis = 0; axis < type->rank; ++axis)
    count = shape[axis] ? count * (double)shape[axis] : 0;
  if (count > (double)largest_object) return NULL;
  Object* array =
      heap_allocate(heap, type, sizeof(Array) + shape_bytes + (size_t)count * sizeof(double));
  if (array) memcpy(shape_in(array), shape, shape_bytes);
  return array;
}

void heap_root(Heap* heap, adjoin_roots* roots) {
  if (heap->root_count == heap->root_capacity) {
    heap->root_capacity = 2 * heap->root_capacity + 8;
    heap->roots = reallocate(heap->roots, heap->root_capacity * sizeof(adjoin_roots*));
  }
  heap->roots[heap->root_count++] = roots;
}

/* Calls end, and pullbacks are finalised, newest first, so the search is short. */
void heap_unroot(Heap* heap, adjoin_roots* roots) {
  size_t k = --heap->root_count;
  while (heap->roots[k] != roots) --k;
  memmove(heap->roots + k, heap->roots + k + 1, (heap->root_count - k) * sizeof(adjoin_roots*));
}

void heap_clear(Heap* heap) {
  finalise_dead(heap);
  retire(heap, heap->space);
  heap->space = (Space){NULL, 0};
  heap->free = heap->limit = NULL;
  heap->top = heap->stack;
}
