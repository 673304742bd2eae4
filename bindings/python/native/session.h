// The process's one session, and how a call into it lets go of the GIL and reports a failure.
#pragma once

#include <nanobind/nanobind.h>

#include <chrono>
#include <memory>
#include <string_view>

#include "adjoin.h"

namespace adjoin::python {

namespace nb = nanobind;

class Locks;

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
// `misuse` is what the program did wrong with a lock, if that is the cause; its status is -1.
void raise_unless_ok(adjoin_status status, adjoin_error* error, const char* misuse = nullptr);

// Finds the one thread that can run signal handlers. Call it on import.
void note_main_thread();

// Lets go of the GIL while it lives. As a call's `host`, it lets the safepoint hook run Python's
// signal handlers, so that Ctrl-C stops a long loop. Every task of the call shares it.
class Unlocked {
 public:
  explicit Unlocked(Locks* locks = nullptr, PyObject* interpreter = nullptr)
      : thread_(PyEval_SaveThread()), locks_(locks), interpreter_(interpreter) {}
  ~Unlocked() { lock(); }
  Unlocked(const Unlocked&) = delete;
  Unlocked(Unlocked&&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  Unlocked& operator=(Unlocked&&) = delete;

  // False if a handler raised; its exception is then pending. Only the main thread runs them.
  bool run_signal_handlers();

  [[nodiscard]] Locks* locks() const { return locks_; }
  [[nodiscard]] PyObject* interpreter() const { return interpreter_; }

 private:
  void lock();

  PyThreadState* thread_;
  Locks* locks_;
  PyObject* interpreter_;
  unsigned long caller_ = PyThread_get_thread_ident();
  std::chrono::steady_clock::time_point next_check_;
  bool interrupted_ = false;
};

}  // namespace adjoin::python
