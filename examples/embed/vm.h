/* The interpreter's state, and the functions that work on it.
 *
 * A function that returns bool gives false after it has put an exception in RAISED(vm). Nothing
 * jumps, so any of them may run inside one of Adjoin's hooks.
 *
 * A call is a run of stack slots: call[0] is the callee and then the result, and the arguments
 * follow it. */
#ifndef MOTE_VM_H
#define MOTE_VM_H

#include <signal.h>

#include "heap.h"
#include "syntax.h"
#include "text.h"

/* How differentiated code calls a built-in function. */
typedef enum {
  LOWER_MATH,       /* as the IR operation of the same name */
  LOWER_ZEROS,      /* as `new` */
  LOWER_DISPATCH,   /* through a method that is written for the argument types */
  LOWER_HOST_READS, /* by calling back; it neither writes nor keeps its arguments, and gives nil */
  LOWER_HOST,       /* by calling back, with constant arguments only */
  LOWER_NEVER
} Lowering;

typedef struct {
  const char* name;
  int least_arguments;
  int most_arguments;
  Lowering lowering;
  bool (*run)(Vm* vm, Object** call, int count);
  double (*math)(double);
} Builtin;

/* An interned string, with whatever it names. */
struct Name {
  const char* text;
  int id;
  Type* type;
  const Builtin* builtin;
  bool is_function; /* the parser has seen a method */
  Function* methods;
  Type* as_value;
  Name* next;
};

struct Vm {
  Heap heap;
  Arena arena;
  Name* names;
  Type* types;
  Type *nil, *num, *boolean, *str, *pullback, *arrays[MAX_RANK + 1];
  Place place; /* of the call or operation under way */
  int depth;
  volatile sig_atomic_t interrupted;

  bool show_ir;
  adjoin_session* session;
  adjoin_thunk* thunks[ADJOIN_PULLBACK + 1]; /* by mode, made on first use */
};

/* The first slots of the stack. */
#define RAISED(vm) ((vm)->heap.stack[0])
#define OUT_OF_MEMORY(vm) ((vm)->heap.stack[1])

/* ---- vm.c ---- */

Vm* vm_create(void);
void vm_free(Vm* vm);
Name* intern(Vm* vm, const char* text, size_t length);
Type* new_type(Vm* vm, TypeKind kind, const char* name);

static inline Type* type_of(const Vm* vm, const Object* value) {
  return value ? value->type : vm->nil;
}

static inline bool takes(const Builtin* builtin, int count) {
  return builtin->least_arguments <= count && count <= builtin->most_arguments;
}

static inline bool constructs(const Name* name, int count) {
  return name->type && name->type->kind == TYPE_RECORD && name->type->field_count == count;
}

/* These leave one more value on the stack. `push_new` takes NULL as a failed allocation. */
void push(Vm* vm, Object* value);
bool push_new(Vm* vm, Object* object);
bool push_number(Vm* vm, double number);
bool push_string(Vm* vm, const char* text);
/* Pushes `value`, or a new box if it is a Num. Sharing is part of a shadow's structure, so two
 * fields that shared a box would each get the sum of both derivatives. */
bool push_owned(Vm* vm, Object* value);
Object* pop(Vm* vm);

/* Raises a Str that starts with vm->place. */
bool raise_error(Vm* vm, const char* format, ...) PRINTF_LIKE(2);
Object* take_raised(Vm* vm);
bool expect_type(Vm* vm, const Object* value, const Type* type);
bool check_interrupt(Vm* vm);
void describe(Text* text, Object* value);

/* Sets `*method` to the most specific one, or to NULL. An ambiguity is an exception. */
bool find_method(Vm* vm, const Name* name, Type* const* types, int count, Function** method);
void define_method(Vm* vm, Name* name, Function* method);

/* ---- eval.c ---- */

bool call_function(Vm* vm, const Function* function, Object** call);

/* ---- builtins.c ---- */

void define_builtins(Vm* vm);
bool call_builtin(Vm* vm, const Builtin* builtin, Object** call, int count);
bool to_index(Vm* vm, double number, int64_t* index);

#endif
