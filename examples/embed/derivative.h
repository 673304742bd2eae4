/* Mote's derivatives. Each function takes a call, as vm.h describes it. */
#ifndef MOTE_DERIVATIVE_H
#define MOTE_DERIVATIVE_H

#include "vm.h"

/* grad(f, x): the gradient of a Num, with the structure of x. What f has captured is constant. */
bool builtin_grad(Vm* vm, Object** call, int count);
/* jvp(f, x, dx): the tangent of f(x). */
bool builtin_jvp(Vm* vm, Object** call, int count);
/* pullback(f, x): runs f, and gives an object whose `value` is f(x). */
bool builtin_pullback(Vm* vm, Object** call, int count);
/* Calling that object, once, with a cotangent of the value gives the cotangent of x. */
bool pull_back(Vm* vm, Object** call);
bool builtin_make_zero(Vm* vm, Object** call, int count);

#endif
