/* Names, types, methods, exceptions and printing. */
#include "vm.h"

#include <stdlib.h>
#include <string.h>

enum { DEEPEST_DESCRIPTION = 4 };

Name* intern(Vm* vm, const char* text, size_t length) {
  for (Name* name = vm->names; name; name = name->next) {
    if (strncmp(name->text, text, length) == 0 && name->text[length] == '\0') return name;
  }
  Name* name = arena_zeroed(&vm->arena, sizeof *name);
  name->text = arena_format(&vm->arena, "%.*s", (int)length, text);
  name->id = vm->names ? vm->names->id + 1 : 0;
  name->next = vm->names;
  vm->names = name;
  return name;
}

Type* new_type(Vm* vm, TypeKind kind, const char* name) {
  Type* type = arena_zeroed(&vm->arena, sizeof *type);
  *type = (Type){.kind = kind, .name = name, .next = vm->types};
  intern(vm, name, strlen(name))->type = type;
  vm->types = type;
  return type;
}

Vm* vm_create(void) {
  Vm* vm = memset(reallocate(NULL, sizeof *vm), 0, sizeof *vm);
  vm->nil = new_type(vm, TYPE_NIL, "Nil");
  vm->num = new_type(vm, TYPE_NUM, "Num");
  vm->boolean = new_type(vm, TYPE_BOOL, "Bool");
  vm->str = new_type(vm, TYPE_BYTES, "Str");
  vm->pullback = new_type(vm, TYPE_PULLBACK, "Pullback");
  vm->pullback->field_count = PULLBACK_FIELDS;
  vm->pullback->fields[PULLBACK_VALUE] = intern(vm, "value", strlen("value"));
  for (int rank = 1; rank <= MAX_RANK; ++rank) {
    vm->arrays[rank] = new_type(vm, TYPE_ARRAY, arena_format(&vm->arena, "Array%d", rank));
    vm->arrays[rank]->rank = rank;
  }
  define_builtins(vm);
  vm->heap.top = &OUT_OF_MEMORY(vm);
  push_string(vm, "out of memory");
  return vm;
}

void vm_free(Vm* vm) {
  free(vm->heap.roots);
  arena_free(&vm->arena);
  free(vm);
}

/* ---- The stack ---- */

void push(Vm* vm, Object* value) { *vm->heap.top++ = value; }

Object* pop(Vm* vm) { return *--vm->heap.top; }

bool push_new(Vm* vm, Object* object) {
  if (object) {
    push(vm, object);
  } else {
    RAISED(vm) = OUT_OF_MEMORY(vm);
  }
  return object != NULL;
}

bool push_number(Vm* vm, double number) {
  Object* num = heap_allocate(&vm->heap, vm->num, sizeof(Box));
  if (num) *number_in(num) = number;
  return push_new(vm, num);
}

bool push_string(Vm* vm, const char* text) {
  const size_t size = strlen(text) + 1;
  Object* str = heap_allocate(&vm->heap, vm->str, sizeof(Bytes) + size);
  if (str) memcpy(bytes_in(str), text, size);
  return push_new(vm, str);
}

bool push_owned(Vm* vm, Object* value) {
  if (type_of(vm, value) == vm->num) return push_number(vm, *number_in(value));
  push(vm, value);
  return true;
}

/* ---- Exceptions ---- */

bool raise_error(Vm* vm, const char* format, ...) {
  Text message = {0};
  text_add(&message, "%s:%d: ", vm->place.file, vm->place.line);
  va_list arguments;
  va_start(arguments, format);
  text_add_list(&message, format, arguments);
  va_end(arguments);
  if (push_string(vm, message.data)) RAISED(vm) = pop(vm);
  free(message.data);
  return false;
}

Object* take_raised(Vm* vm) {
  Object* raised = RAISED(vm);
  RAISED(vm) = NULL;
  return raised;
}

bool expect_type(Vm* vm, const Object* value, const Type* type) {
  const Type* found = type_of(vm, value);
  return found == type || raise_error(vm, "expected %s, not %s", type->name, found->name);
}

bool check_interrupt(Vm* vm) {
  if (!vm->interrupted) return true;
  vm->interrupted = 0;
  return raise_error(vm, "interrupted");
}

/* ---- Methods ---- */

static bool applies(const Function* method, Type* const* types, int count) {
  if (method->parameter_count != count) return false;
  for (int k = 0; k < count; ++k) {
    if (method->annotations[k] && method->annotations[k]->type != types[k]) return false;
  }
  return true;
}

/* Whether `a` asks for every type that `b` asks for. */
static bool is_as_specific(const Function* a, const Function* b) {
  if (a->parameter_count != b->parameter_count) return false;
  for (int k = 0; k < a->parameter_count; ++k) {
    if (b->annotations[k] && a->annotations[k] != b->annotations[k]) return false;
  }
  return true;
}

bool find_method(Vm* vm, const Name* name, Type* const* types, int count, Function** method) {
  Function* best = NULL;
  for (Function* other = name->methods; other; other = other->next) {
    if (applies(other, types, count) && (!best || is_as_specific(other, best))) best = other;
  }
  for (const Function* other = name->methods; other; other = other->next) {
    if (applies(other, types, count) && !is_as_specific(best, other)) {
      return raise_error(vm, "the call to %s is ambiguous", name->text);
    }
  }
  *method = best;
  return true;
}

void define_method(Vm* vm, Name* name, Function* method) {
  Function** link = &name->methods;
  while (*link && !(is_as_specific(*link, method) && is_as_specific(method, *link))) {
    link = &(*link)->next;
  }
  method->next = *link ? (*link)->next : NULL;
  *link = method;
  /* Even a new method may be more specific than one that a call site has remembered. */
  adjoin_session_invalidate(vm->session, name->text);
}

/* ---- Printing ---- */

static const double* describe_axis(Text* text, Object* array, int axis, const double* next) {
  if (axis == array->type->rank) {
    text_add(text, "%.10g", *next);
    return next + 1;
  }
  text_add(text, "[");
  for (int64_t i = 0; i < shape_in(array)[axis]; ++i) {
    if (i > 0) text_add(text, ", ");
    next = describe_axis(text, array, axis + 1, next);
  }
  text_add(text, "]");
  return next;
}

static void describe_within(Text* text, Object* value, int depth) {
  const TypeKind kind = value ? value->type->kind : TYPE_NIL;
  if (kind == TYPE_NIL) {
    text_add(text, "nil");
  } else if (kind == TYPE_NUM) {
    text_add(text, "%.10g", *number_in(value));
  } else if (kind == TYPE_BOOL) {
    text_add(text, "%s", *truth_in(value) ? "true" : "false");
  } else if (kind == TYPE_BYTES) {
    text_add(text, "%s", bytes_in(value));
  } else if (kind == TYPE_ARRAY) {
    describe_axis(text, value, 0, elements_in(value));
  } else if (kind == TYPE_RECORD && depth < DEEPEST_DESCRIPTION) {
    text_add(text, "%s(", value->type->name);
    for (int k = 0; k < value->type->field_count; ++k) {
      if (k > 0) text_add(text, ", ");
      describe_within(text, fields_in(value)[k], depth + 1);
    }
    text_add(text, ")");
  } else {
    text_add(text, "<%s>", value->type->name);
  }
}

void describe(Text* text, Object* value) { describe_within(text, value, 0); }
