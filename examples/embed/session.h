/* Mote's Adjoin session: its hooks, its types and its errors. */
#ifndef MOTE_SESSION_H
#define MOTE_SESSION_H

#include "vm.h"

/* Call it once every type is known, which is after parsing. */
bool open_session(Vm* vm);
/* Also finalises every object, since tapes call hooks as they are dropped. */
void close_session(Vm* vm);

/* Takes the text of one function, and frees it. */
bool create_method(Vm* vm, Text function, adjoin_method** method);

/* True if `error` is NULL. Otherwise frees it, and raises it as Mote's own. */
bool succeeded(Vm* vm, adjoin_error* error);

#endif
