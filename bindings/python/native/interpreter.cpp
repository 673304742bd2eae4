#include "interpreter.h"

#include <unistd.h>

#include <bit>
#include <cstdint>
#include <cstdlib>
#include <cstring>

#include "session.h"

namespace adjoin::python {
namespace {

void fetch(void* array, std::uintptr_t address, std::size_t bytes) {
  if (bytes != 0) std::memcpy(array, std::bit_cast<const void*>(address), bytes);
}

}  // namespace

int call_interpreter(void* host, const char* name, void* const* arguments, std::size_t count,
                     void* result, void** /*raised*/) {
  PyObject* interpreter = static_cast<Unlocked*>(host)->interpreter();
  if (interpreter == nullptr || Py_IsInitialized() == 0) return 0;
  try {
    const PyGILState_STATE state = PyGILState_Ensure();
    if (PyErr_Occurred() == nullptr) {  // Otherwise a signal handler has raised.
      PyObject* addresses = PyBytes_FromStringAndSize(
          reinterpret_cast<const char*>(arguments), static_cast<Py_ssize_t>(count * sizeof(void*)));
      PyObject* none = PyObject_CallFunction(interpreter, "lNn", std::strtol(name, nullptr, 10),
                                             addresses, std::bit_cast<Py_ssize_t>(result));
      if (none == nullptr) PyErr_WriteUnraisable(interpreter);
      Py_XDECREF(none);
    }
    PyGILState_Release(state);
    return 0;
  } catch (...) {  // The interpreter is exiting: see Unlocked::lock.
    for (;;) pause();
  }
}

void bind_fetch(adjoin_session* session) {
  adjoin_session_bind_function(session, "python.fetch", reinterpret_cast<adjoin_function>(fetch),
                               nullptr);
}

}  // namespace adjoin::python
