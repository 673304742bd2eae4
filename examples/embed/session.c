/* The hooks through which Adjoin uses Mote's collector, dispatch and built-in functions. */
#include "session.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lower.h"

/* Stands for the IR text itself in errors, where no `at` gives a place in a script. */
static const char generated[] = "<generated>";

/* ---- The collector ---- */

static int allocate(void* host, const adjoin_allocation* request, void** object, void** data,
                    void** raised) {
  (void)raised; /* Adjoin's own message will do */
  Vm* vm = host;
  Type* type = request->host_type;
  if (!type) {
    /* An array that Adjoin wants for itself. Mote's IR has none whose elements are references. */
    *object = heap_allocate(&vm->heap, vm->str, sizeof(Bytes) + request->bytes);
    if (*object) *data = bytes_in(*object);
  } else if (type->kind == TYPE_ARRAY) {
    *object = heap_allocate_array(&vm->heap, type, request->shape);
    if (*object) *data = elements_in(*object);
  } else {
    *object = heap_allocate(&vm->heap, type, request->bytes);
  }
  return *object == NULL;
}

static void root(void* heap, adjoin_roots* roots) { heap_root(heap, roots); }
static void unroot(void* heap, adjoin_roots* roots) { heap_unroot(heap, roots); }
static void* host_type_of(const void* object) { return ((const Object*)object)->type; }
static void tape_bytes(void* heap, int64_t change) { ((Heap*)heap)->tape_bytes += change; }

/* A hook hands its exception over, and never throws it. */
static int status_of(Vm* vm, bool ok, void** raised) {
  if (!ok) *raised = take_raised(vm);
  return !ok;
}

static int safepoint(void* host, void** raised) {
  Vm* vm = host;
  if (vm->heap.stress) heap_collect(&vm->heap, 0);
  return status_of(vm, check_interrupt(vm), raised);
}

/* ---- Calls ---- */

static const char* text_of_name(const Vm* vm, int64_t id) {
  const Name* name = vm->names;
  while (name->id != id) name = name->next;
  return name->text;
}

static int call_back(void* host, const char* name, void* const* arguments, size_t count,
                     void* result, void** raised) {
  Vm* vm = host;
  Object** call = vm->heap.top;
  bool ok = false;
  if (strcmp(name, STRING_LITERAL) == 0) {
    ok = push_string(vm, text_of_name(vm, *(const int64_t*)arguments[0]));
    if (ok) *(Object**)result = call[0];
  } else {
    const Builtin* builtin = intern(vm, name, strlen(name))->builtin;
    push(vm, NULL);
    for (size_t k = 0; k < count; ++k) push(vm, *(Object**)arguments[k]);
    ok = call_builtin(vm, builtin, call, (int)count);
    if (ok && builtin->lowering == LOWER_HOST) *(Object**)result = call[0];
  }
  vm->heap.top = call;
  return status_of(vm, ok, raised);
}

/* Each answer is lowered afresh. Adjoin knows code by its content, so it compiles it only once. */
static int resolve(void* host, const char* name, void* const* host_types, size_t count,
                   adjoin_method** method, void** raised) {
  Vm* vm = host;
  Type* types[MAX_ARGUMENTS + 1];
  for (size_t k = 0; k < count; ++k) types[k] = host_types[k] ? host_types[k] : vm->nil;
  Text function = {0};
  const bool ok = write_method(vm, name, types, (int)count, &function) &&
                  (!function.data || create_method(vm, function, method));
  return status_of(vm, ok, raised);
}

/* ---- The session ---- */

bool succeeded(Vm* vm, adjoin_error* error) {
  if (!error) return true;
  /* The error does not root its value, so take it before anything is allocated. */
  RAISED(vm) = adjoin_error_value(error);
  if (!RAISED(vm)) {
    const Place caller = vm->place;
    const adjoin_location* at = NULL;
    size_t depth = 0;
    do {
      at = adjoin_error_location(error, depth++);
    } while (at && strcmp(at->file, generated) == 0);
    if (at) vm->place = (Place){at->file, at->line, at->column};
    raise_error(vm, "%s", adjoin_error_message(error));
    vm->place = caller;
  }
  adjoin_error_free(error);
  return false;
}

bool create_method(Vm* vm, Text function, adjoin_method** method) {
  if (vm->show_ir) fputs(function.data, stderr);
  write_prelude(vm, &function);
  adjoin_error* error = NULL;
  adjoin_method_create(vm->session, function.data, function.length, generated, NULL, method,
                       &error);
  free(function.data);
  return succeeded(vm, error);
}

bool open_session(Vm* vm) {
  /* With one thread and one generation, Mote needs no blocking hooks and no write barrier. */
  const adjoin_hooks hooks = {.size = sizeof hooks,
                              .allocate = allocate,
                              .root = root,
                              .unroot = unroot,
                              .type_of = host_type_of,
                              .tape_bytes = tape_bytes,
                              .safepoint = safepoint,
                              .call = call_back,
                              .resolve = resolve};
  const adjoin_session_options options = {.size = sizeof options,
                                          .hooks = &hooks,
                                          .data = &vm->heap,
                                          .flags = ADJOIN_OBJECTS_MOVE | ADJOIN_ELEMENTS_MOVE};
  adjoin_error* error = NULL;
  adjoin_session_create(&options, &vm->session, &error);
  for (Type* type = vm->types; type && !error; type = type->next) {
    if (type != vm->nil) adjoin_session_bind_type(vm->session, type->name, type, &error);
  }
  /* Creating any method declares the layouts, which adjoin_make_zero must know. */
  adjoin_method* first = NULL;
  const bool ok = succeeded(vm, error) && create_method(vm, write_entry(false), &first);
  adjoin_method_release(first);
  return ok;
}

void close_session(Vm* vm) {
  heap_clear(&vm->heap);
  for (int mode = 0; mode <= ADJOIN_PULLBACK; ++mode) adjoin_thunk_release(vm->thunks[mode]);
  adjoin_session_release(vm->session);
}
