// The process's one session, and how a call into it lets go of the GIL and reports a failure.
#pragma once

#include <nanobind/nanobind.h>

#include <chrono>
#include <memory>
#include <string_view>

#include "adjoin.h"

namespace adjoin::python {

namespace nb = nanobind;

template <auto release>
struct Releaser {
  template <class T>
  void operator()(T* handle) const {
    release(handle);
  }
};

template <class T, auto release>
using Handle = std::unique_ptr<T, Releaser<release>>;

// Never released: a daemon thread may still be running compiled code when the interpreter exits.
adjoin_session* session();

// As UTF-8, with a mark for each byte that is not.
nb::object decode(std::string_view text);

// What the session has warned of since this was last called, or None.
nb::object take_warning();

// Adds `Failure`, whose arguments are the status, the code, the message and the locations.
void define_failure(nb::module_& module);

// Unless `status` is ADJOIN_OK, frees `error` and raises Failure, or what a signal handler raised.
void raise_unless_ok(adjoin_status status, adjoin_error* error);

// Lets go of the GIL while it lives. As a call's `host`, it lets the safepoint hook run Python's
// signal handlers, so that Ctrl-C stops a long loop.
class Unlocked {
 public:
  Unlocked() : thread_(PyEval_SaveThread()) {}
  ~Unlocked() { lock(); }
  Unlocked(const Unlocked&) = delete;
  Unlocked(Unlocked&&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  Unlocked& operator=(Unlocked&&) = delete;

  // False if a handler raised; its exception is then pending.
  bool run_signal_handlers();

 private:
  void lock();

  PyThreadState* thread_;
  std::chrono::steady_clock::time_point next_check_;
};

}  // namespace adjoin::python
