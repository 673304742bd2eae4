/* Calls Adjoin's thunks. There is one for each mode, of a method that does nothing but call its
 * first argument on its second; everything else is compiled when the `resolve` hook is asked for
 * it.
 *
 * Arguments and results are slots of the stack, so they are right after any collection. */
#include "derivative.h"

#include <string.h>

#include "lower.h"
#include "session.h"

enum { DEEPEST_SEED = 1000 };

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

static bool make_thunk(Vm* vm, adjoin_mode mode) {
  /* Combined reverse mode takes its seed by value, so its result is an unboxed float. */
  const bool is_combined = mode == ADJOIN_REVERSE;
  const adjoin_activity arguments[] = {ADJOIN_CONST, ADJOIN_DUPLICATED};
  const adjoin_activity result = is_combined ? ADJOIN_ACTIVE : ADJOIN_DUPLICATED;
  const adjoin_signature signature = {.size = sizeof signature,
                                      .mode = mode,
                                      .flags = is_combined ? ADJOIN_DISPOSABLE_SHADOWS : 0,
                                      .arguments = arguments,
                                      .argument_count = COUNT(arguments),
                                      .results = &result,
                                      .result_count = 1};
  adjoin_method* method = NULL;
  if (!create_method(vm, write_entry(is_combined), &method)) return false;
  adjoin_error* error = NULL;
  adjoin_thunk_create(method, &signature, &vm->thunks[mode], &error);
  adjoin_method_release(method);
  return succeeded(vm, error);
}

static bool call_thunk(Vm* vm, adjoin_mode mode, void* const* arguments, size_t argument_count,
                       void* const* results, size_t result_count) {
  if (!vm->thunks[mode] && !make_thunk(vm, mode)) return false;
  const bool owns_tape = mode == ADJOIN_AUGMENTED && vm->heap.tapes != TAPES_ROOTED;
  const adjoin_call call = {
      .size = sizeof call, .flags = owns_tape ? ADJOIN_HOST_TRACES_TAPE : 0, .host = vm};
  adjoin_error* error = NULL;
  adjoin_thunk_call(vm->thunks[mode], &call, arguments, argument_count, results, result_count,
                    &error);
  return succeeded(vm, error);
}

static Object** new_slot(Vm* vm) {
  push(vm, NULL);
  return vm->heap.top - 1;
}

static bool make_zero(Vm* vm, Object** primal, Object** shadow) {
  const adjoin_call call = {.size = sizeof call, .host = vm};
  adjoin_error* error = NULL;
  adjoin_make_zero(vm->session, &call, "any", primal, shadow, &error);
  return succeeded(vm, error);
}

/* Adds a seed, in which nil stands for zero, into a shadow, and says whether it fits.
 * It adds because shadows may be shared: f may return its argument. */
static bool add_seed(Object* shadow, Object* seed, bool only_check, int depth) {
  if (!shadow || !seed) return true;
  const Type* type = shadow->type;
  if (type != seed->type || depth > DEEPEST_SEED) return false;
  if (type->kind == TYPE_NUM && !only_check) *number_in(shadow) += *number_in(seed);
  if (type->kind == TYPE_ARRAY) {
    if (memcmp(shape_in(shadow), shape_in(seed), type->rank * sizeof(int64_t)) != 0) return false;
    for (int64_t i = 0; i < element_count(seed) && !only_check; ++i) {
      elements_in(shadow)[i] += elements_in(seed)[i];
    }
  }
  for (int k = 0; k < type->field_count && type->kind != TYPE_PULLBACK; ++k) {
    if (!add_seed(fields_in(shadow)[k], fields_in(seed)[k], only_check, depth + 1)) return false;
  }
  return true;
}

static bool seed_shadow(Vm* vm, Object* shadow, Object* seed) {
  if (add_seed(shadow, seed, true, 0)) return add_seed(shadow, seed, false, 0);
  return raise_error(vm, "a seed must be a tree with the types and shapes of its value");
}

bool builtin_make_zero(Vm* vm, Object** call, int count) {
  (void)count;
  return make_zero(vm, &call[1], &call[0]);
}

bool builtin_grad(Vm* vm, Object** call, int count) {
  (void)count;
  double seed = 1;
  double value = 0;
  void* arguments[] = {&call[1], &call[2], &call[0], &seed};
  void* results[] = {&value};
  return make_zero(vm, &call[2], &call[0]) &&
         call_thunk(vm, ADJOIN_REVERSE, arguments, COUNT(arguments), results, COUNT(results));
}

bool builtin_jvp(Vm* vm, Object** call, int count) {
  (void)count;
  /* Forward mode writes to a shadow wherever f writes to its primal, so the tangent is copied. */
  Object** tangent = new_slot(vm);
  void* arguments[] = {&call[1], &call[2], tangent};
  void* results[] = {new_slot(vm), &call[0]};
  return make_zero(vm, &call[2], tangent) && seed_shadow(vm, *tangent, call[3]) &&
         call_thunk(vm, ADJOIN_FORWARD, arguments, COUNT(arguments), results, COUNT(results));
}

bool builtin_pullback(Vm* vm, Object** call, int count) {
  (void)count;
  Object** fields = vm->heap.top;
  for (int k = 0; k < PULLBACK_FIELDS; ++k) push(vm, NULL);
  fields[PULLBACK_FUNCTION] = call[1];
  fields[PULLBACK_ARGUMENT] = call[2];
  /* The owner is made first: nothing traces a new tape until it is stored there. */
  if (!push_new(vm, heap_allocate(&vm->heap, vm->pullback, sizeof(Pullback)))) return false;
  call[0] = pop(vm);

  adjoin_tape* tape = NULL;
  void* arguments[] = {&call[1], &call[2], &fields[PULLBACK_ARGUMENT_SHADOW]};
  void* results[] = {&tape, &fields[PULLBACK_VALUE], &fields[PULLBACK_VALUE_SHADOW]};
  if (!make_zero(vm, &call[2], &fields[PULLBACK_ARGUMENT_SHADOW]) ||
      !call_thunk(vm, ADJOIN_AUGMENTED, arguments, COUNT(arguments), results, COUNT(results))) {
    return false;
  }
  Pullback* pullback = (Pullback*)call[0];
  memcpy(pullback->fields, fields, sizeof pullback->fields);
  pullback->tape = tape;
  return true;
}

bool pull_back(Vm* vm, Object** call) {
  adjoin_tape* tape = ((Pullback*)call[0])->tape;
  if (!tape) return raise_error(vm, "this pullback has been used already");
  Object** fields = vm->heap.top;
  for (int k = 0; k < PULLBACK_FIELDS; ++k) push(vm, fields_in(call[0])[k]);
  if (!seed_shadow(vm, fields[PULLBACK_VALUE_SHADOW], call[1])) return false;

  void* arguments[] = {&fields[PULLBACK_FUNCTION], &fields[PULLBACK_ARGUMENT],
                       &fields[PULLBACK_ARGUMENT_SHADOW], &tape};
  const bool ok = call_thunk(vm, ADJOIN_PULLBACK, arguments, COUNT(arguments), NULL, 0);
  ((Pullback*)call[0])->tape = NULL;
  adjoin_tape_drop(tape);
  call[0] = fields[PULLBACK_ARGUMENT_SHADOW];
  return ok;
}
