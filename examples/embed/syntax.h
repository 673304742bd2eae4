/* Mote's syntax tree, which the interpreter walks and lower.c turns into IR. */
#ifndef MOTE_SYNTAX_H
#define MOTE_SYNTAX_H

#include "object.h"

typedef struct {
  const char* file;
  int line;
  int column;
} Place;

/* Beside each kind are its children, in order. */
typedef enum {
  NODE_NIL,
  NODE_NUMBER,
  NODE_TRUTH,
  NODE_STRING,
  NODE_VARIABLE,
  NODE_ARITHMETIC, /* left, right */
  NODE_COMPARE,    /* left, right */
  NODE_AND,        /* left, right */
  NODE_OR,         /* left, right */
  NODE_NOT,        /* operand */
  NODE_IS,         /* operand */
  NODE_ARRAY,      /* elements... */
  NODE_INDEX,      /* array, indices... */
  NODE_FIELD,      /* record */
  NODE_CONSTRUCT,  /* fields...: a closure, or a named function as a value */
  NODE_CALL_NAME,  /* arguments... */
  NODE_CALL_VALUE, /* callee, arguments... */

  NODE_BLOCK,  /* statements... */
  NODE_ASSIGN, /* value, target */
  NODE_IF,     /* condition, then, [else] */
  NODE_WHILE,  /* condition, body */
  NODE_FOR,    /* low, high, body */
  NODE_BREAK,
  NODE_RETURN, /* value */
  NODE_THROW,  /* value */
  NODE_TRY,    /* body, handler */
  NODE_DEFINE
} NodeKind;

typedef struct {
  const char* token;
  int precedence;
  NodeKind kind;
  const char* opcode; /* in Adjoin's IR */
  double (*apply)(double, double);
} Operator;

typedef struct Node {
  NodeKind kind;
  Place place;
  struct Node* first; /* child */
  struct Node* next;  /* sibling */
  int count;          /* of children */

  double number;
  int slot;   /* a variable, a loop's index, or what a handler caught */
  Name* name; /* a function, a field, or a string's text */
  Type* type; /* what is constructed, or tested by `is` */
  int64_t* shape;
  const Operator* op;
  Function* function;
} Node;

/* A method of a named function, a closure's code, or a whole file. */
struct Function {
  Place place;
  int parameter_count;
  Name* annotations[MAX_ARGUMENTS]; /* each parameter's type, or NULL for any */
  int slot_count;                   /* parameters first */
  int capture_slots[MAX_ARGUMENTS]; /* where each of a closure's fields goes */
  Node* body;
  Function* next; /* method of the same name */
};

typedef struct Vm Vm;

/* A syntax error ends the process. */
Function* parse_file(Vm* vm, const char* file, const char* source);

#endif
