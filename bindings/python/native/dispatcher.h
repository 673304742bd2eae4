// Calls a thunk with no Python in between, when a call is like one that has been made before.
//
// A *shortcut* is a list of steps, each of which finds one object and tests it. If all pass, the
// compiled program is known to suit the call, and the objects are the thunk's arguments.
//
// A step is (source, a, b, test, expected), where sources and tests are numbered as below.
//
//   source     the object                       test       passes if
//   argument   positional argument `a`          identity   it is `expected`
//   member     item `b` of step `a`'s tuple     absence    there is none
//   entry      the dict `a`'s entry for `b`     instance   its class is exactly `expected`
//   attribute  the attribute `b` of `a`         array      `classify` gives `expected`
//   call       `a()`                            length     it is a tuple of `expected` items
//   zeros      a shadow for step `a`'s array    nothing
//
// An output is (source, index, maker). The outputs run in order on a stack, and leave the call's
// value: `result` pushes that result of the thunk, through `maker` unless that is None; `step`
// pushes that step's object; `constant` pushes `maker`; `tuple` gathers the last `index` values.
#pragma once

#include <nanobind/nanobind.h>

namespace adjoin::python {

// Adds Dispatcher, and the functions on shortcuts that _adjoin.pyi lists.
void define_dispatcher(nanobind::module_& module);

}  // namespace adjoin::python
