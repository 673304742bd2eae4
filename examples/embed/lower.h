/* From Mote to Adjoin's IR, as text. Every value is `any`, except that arithmetic stays unboxed
 * within an expression. Calls and fields are `dynamic`, so no types need to be inferred. */
#ifndef MOTE_LOWER_H
#define MOTE_LOWER_H

#include "vm.h"

/* The names of `dynamic` and `host` operations that no Mote function can have. Reading the field x
 * is ".x", and assigning it is "=x". */
#define CALL_VALUE "()"
#define STRING_LITERAL "string literal"

/* ---- lower.c ---- */

/* `closure` is NULL for a method. Otherwise the closure itself is the first parameter. */
Text lower_function(Vm* vm, const Function* function, const Type* closure);

/* ---- methods.c ---- */

/* Appends what every function may use: the layout of each type, and a few helpers. */
void write_prelude(const Vm* vm, Text* text);

/* (f, x) -> f(x), which gives a float if `unboxed` is set. */
Text write_entry(bool unboxed);

/* Writes the target of a `dynamic` operation, or leaves `function` empty if there is none. */
bool write_method(Vm* vm, const char* name, Type* const* types, int count, Text* function);

#endif
