/* The built-in functions, as the interpreter runs them. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "derivative.h"
#include "vm.h"

static bool give_number(Vm* vm, Object** call, double number) {
  if (!push_number(vm, number)) return false;
  call[0] = pop(vm);
  return true;
}

bool to_index(Vm* vm, double number, int64_t* index) {
  if (!(fabs(number) < 0x1p63) || number != trunc(number)) {
    return raise_error(vm, "%g is not a whole number", number);
  }
  *index = (int64_t)number;
  return true;
}

static bool to_count(Vm* vm, Object* value, int64_t* count) {
  if (!expect_type(vm, value, vm->num) || !to_index(vm, *number_in(value), count)) return false;
  return *count >= 0 || raise_error(vm, "%g is negative", (double)*count);
}

static bool zeros(Vm* vm, Object** call, int count) {
  int64_t shape[MAX_RANK];
  for (int axis = 0; axis < count; ++axis) {
    if (!to_count(vm, call[axis + 1], &shape[axis])) return false;
  }
  if (!push_new(vm, heap_allocate_array(&vm->heap, vm->arrays[count], shape))) return false;
  call[0] = pop(vm);
  return true;
}

static bool size(Vm* vm, Object** call, int count) {
  int64_t axis = 0;
  if (count == 2 && !to_count(vm, call[2], &axis)) return false;
  const Type* type = type_of(vm, call[1]);
  if (axis >= type->rank) return raise_error(vm, "%s has no axis %g", type->name, (double)axis);
  return give_number(vm, call, (double)shape_in(call[1])[axis]);
}

static bool print(Vm* vm, Object** call, int count) {
  (void)vm;
  Text line = {0};
  for (int k = 1; k <= count; ++k) {
    if (k > 1) text_add(&line, " ");
    describe(&line, call[k]);
  }
  puts(line.data);
  free(line.data);
  return true;
}

static bool number(Vm* vm, Object** call, int count) {
  (void)count;
  if (!expect_type(vm, call[1], vm->str)) return false;
  const char* text = bytes_in(call[1]);
  char* end = NULL;
  const double parsed = strtod(text, &end);
  if (end == text || *end != '\0') return raise_error(vm, "'%s' is not a number", text);
  return give_number(vm, call, parsed);
}

/* ---- For watching the collector, and for making it fail ---- */

static bool collect(Vm* vm, Object** call, int count) {
  (void)call, (void)count;
  return heap_collect(&vm->heap, 0) || push_new(vm, NULL);
}

static bool statistic(Vm* vm, Object** call, int count) {
  (void)count;
  if (!expect_type(vm, call[1], vm->str)) return false;
  const Heap* heap = &vm->heap;
  adjoin_cache_stats cache = {.size = sizeof cache};
  adjoin_session_cache_stats(vm->session, &cache);
  double pullbacks = 0;
  for (const Pullback* pullback = heap->pullbacks; pullback; pullback = pullback->older)
    ++pullbacks;
  const struct {
    const char* name;
    double value;
  } figures[] = {
      {"collections", (double)heap->collections},
      {"compiled", (double)cache.compiled},
      {"heap_bytes", (double)(heap->free - heap->space.start)},
      {"pullbacks", pullbacks},
      {"roots", (double)heap->root_count},
      {"tape_bytes", (double)heap->tape_bytes},
  };
  for (size_t k = 0; k < sizeof figures / sizeof figures[0]; ++k) {
    if (strcmp(figures[k].name, bytes_in(call[1])) == 0) {
      return give_number(vm, call, figures[k].value);
    }
  }
  return raise_error(vm, "there is no statistic '%s'", bytes_in(call[1]));
}

static bool fail_allocation(Vm* vm, Object** call, int count) {
  (void)count;
  return to_count(vm, call[1], &vm->heap.fail_countdown);
}

static bool interrupt(Vm* vm, Object** call, int count) {
  (void)call, (void)count;
  vm->interrupted = 1;
  return true;
}

static const Builtin builtins[] = {
    {"abs", 1, 1, LOWER_MATH, NULL, fabs},
    {"cos", 1, 1, LOWER_MATH, NULL, cos},
    {"exp", 1, 1, LOWER_MATH, NULL, exp},
    {"log", 1, 1, LOWER_MATH, NULL, log},
    {"sin", 1, 1, LOWER_MATH, NULL, sin},
    {"sqrt", 1, 1, LOWER_MATH, NULL, sqrt},
    {"tanh", 1, 1, LOWER_MATH, NULL, tanh},
    {"zeros", 1, MAX_RANK, LOWER_ZEROS, zeros},
    {"size", 1, 2, LOWER_DISPATCH, size},
    {"print", 1, MAX_ARGUMENTS, LOWER_HOST_READS, print},
    {"number", 1, 1, LOWER_HOST, number},
    {"grad", 2, 2, LOWER_NEVER, builtin_grad},
    {"jvp", 3, 3, LOWER_NEVER, builtin_jvp},
    {"pullback", 2, 2, LOWER_NEVER, builtin_pullback},
    {"make_zero", 1, 1, LOWER_NEVER, builtin_make_zero},
    {"collect", 0, 0, LOWER_HOST_READS, collect},
    {"statistic", 1, 1, LOWER_HOST, statistic},
    {"fail_allocation", 1, 1, LOWER_HOST_READS, fail_allocation},
    {"interrupt", 0, 0, LOWER_HOST_READS, interrupt},
};

void define_builtins(Vm* vm) {
  for (size_t k = 0; k < sizeof builtins / sizeof builtins[0]; ++k) {
    intern(vm, builtins[k].name, strlen(builtins[k].name))->builtin = &builtins[k];
  }
}

bool call_builtin(Vm* vm, const Builtin* builtin, Object** call, int count) {
  if (builtin->run) return builtin->run(vm, call, count);
  return expect_type(vm, call[1], vm->num) &&
         give_number(vm, call, builtin->math(*number_in(call[1])));
}
