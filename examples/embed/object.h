/* Mote's values. Each is a pointer to an object that the collector may move; nil is NULL. */
#ifndef MOTE_OBJECT_H
#define MOTE_OBJECT_H

#include <adjoin.h>
#include <stdbool.h>
#include <stdint.h>

enum { MAX_RANK = 32, MAX_ARGUMENTS = 32 };

typedef struct Name Name;
typedef struct Function Function;

typedef enum {
  TYPE_NIL,
  TYPE_NUM,
  TYPE_BOOL,
  TYPE_BYTES,
  TYPE_ARRAY,
  TYPE_RECORD,
  TYPE_CLOSURE,  /* one type for each `fn` expression; its fields are what it captured */
  TYPE_FUNCTION, /* one type for each named function that is used as a value */
  TYPE_PULLBACK
} TypeKind;

/* Types never move, so that Adjoin can use their addresses to tell them apart. */
typedef struct Type {
  TypeKind kind;
  const char* name; /* also that of its layout */
  int rank;
  int field_count; /* how many references follow the header */
  Name* fields[MAX_ARGUMENTS];
  Function* code; /* of a closure */
  Name* function;
  struct Type* next;
} Type;

typedef struct Object {
  Type* type; /* NULL once it has moved */
  union {
    size_t bytes; /* with this header */
    struct Object* moved_to;
  } as;
} Object;

/* A Num or a Bool. */
typedef struct {
  Object header;
  union {
    double number;
    bool truth;
  } as;
} Box;

typedef struct {
  Object header;
  char data[];
} Bytes;

/* The elements follow the shape, in row-major order, so they move with the object. */
typedef struct {
  Object header;
  int64_t shape[];
} Array;

/* A record or a closure. A field never shares a Num's box with another: see push_owned. */
typedef struct {
  Object header;
  Object* fields[];
} Record;

enum {
  PULLBACK_VALUE,
  PULLBACK_VALUE_SHADOW,
  PULLBACK_FUNCTION,
  PULLBACK_ARGUMENT,
  PULLBACK_ARGUMENT_SHADOW,
  PULLBACK_FIELDS
};

typedef struct Pullback {
  Object header;
  Object* fields[PULLBACK_FIELDS];
  adjoin_tape* tape;      /* owned; NULL once it is spent */
  struct Pullback* older; /* a weak link in the list of those to finalise */
} Pullback;

static inline double* number_in(Object* num) { return &((Box*)num)->as.number; }
static inline bool* truth_in(Object* box) { return &((Box*)box)->as.truth; }
static inline char* bytes_in(Object* bytes) { return ((Bytes*)bytes)->data; }
static inline Object** fields_in(Object* record) { return ((Record*)record)->fields; }
static inline int64_t* shape_in(Object* array) { return ((Array*)array)->shape; }

static inline double* elements_in(Object* array) {
  return (double*)(shape_in(array) + array->type->rank);
}

static inline int64_t element_count(Object* array) {
  return (double*)((char*)array + array->as.bytes) - elements_in(array);
}

/* The index of a field, or -1. */
static inline int find_field(const Type* type, const Name* name) {
  for (int k = 0; k < type->field_count; ++k) {
    if (type->fields[k] == name) return k;
  }
  return -1;
}

#endif
