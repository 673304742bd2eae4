// Creates the session with its hooks, and turns its errors into Python exceptions.
#include "session.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <string>

#include "blas.h"
#include "interpreter.h"
#include "locks.h"

namespace adjoin::python {
namespace {

// Taking the GIL from a busy thread costs 5 ms, so it is done far less often than that.
constexpr std::chrono::milliseconds signal_interval{50};

nb::handle failure_class() {
  static const nb::handle failure = PyErr_NewException("_adjoin.Failure", nullptr, nullptr);
  return failure;
}

int safepoint(void* host, void** /*raised*/) {
  return host == nullptr || static_cast<Unlocked*>(host)->run_signal_handlers() ? 0 : 1;
}

int try_lock(void* host, void* lock, int patient, int* taken, void** /*raised*/) {
  Locks* locks = static_cast<Unlocked*>(host)->locks();
  bool got = false;
  const bool fine = locks != nullptr && locks->try_lock(lock, patient != 0, got);
  *taken = got ? 1 : 0;
  return fine ? 0 : 1;
}

int unlock(void* host, void* lock, void** /*raised*/) {
  Locks* locks = static_cast<Unlocked*>(host)->locks();
  return locks != nullptr && locks->unlock(lock) ? 0 : 1;
}

unsigned long& main_thread() {
  static unsigned long identity = 0;
  return identity;
}

std::atomic<std::string*>& pending_warning() {
  static std::atomic<std::string*> message = nullptr;
  return message;
}

// It may be called without the GIL and under Adjoin's locks, where no Python can run.
void keep_warning(void* /*data*/, const char* message) {
  const std::unique_ptr<std::string> earlier(
      pending_warning().exchange(std::make_unique<std::string>(message).release()));
}

adjoin_session* create_session() {
  adjoin_hooks hooks{};
  hooks.size = sizeof hooks;
  hooks.safepoint = safepoint;
  hooks.try_lock = try_lock;
  hooks.unlock = unlock;
  hooks.call = call_interpreter;
  adjoin_session_options options{};
  options.size = sizeof options;
  options.hooks = &hooks;
  options.warn = keep_warning;
  adjoin_session* created = nullptr;
  adjoin_error* error = nullptr;
  const adjoin_status status = adjoin_session_create(&options, &created, &error);
  raise_unless_ok(status, error);
  bind_blas(created);
  bind_fetch(created);
  return created;
}

}  // namespace

adjoin_session* session() {
  // NOLINTNEXTLINE(*-avoid-non-const-global-variables): the C interface takes it so.
  static adjoin_session* const only = create_session();
  return only;
}

nb::object decode(std::string_view text) {
  return nb::steal(
      PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "replace"));
}

nb::object take_warning() {
  const std::unique_ptr<std::string> message(pending_warning().exchange(nullptr));
  return message ? decode(*message) : nb::none();
}

void define_failure(nb::module_& module) { module.attr("Failure") = failure_class(); }

void raise_unless_ok(adjoin_status status, adjoin_error* error, const char* misuse) {
  if (status == ADJOIN_OK) return;
  const Handle<adjoin_error, adjoin_error_free> owned(error);
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  if (error == nullptr) throw std::bad_alloc();
  nb::list locations;
  for (std::size_t depth = 0; const auto* at = adjoin_error_location(error, depth); ++depth) {
    locations.append(nb::make_tuple(decode(at->file), at->line, at->column));
  }
  const nb::tuple details = misuse != nullptr
                                ? nb::make_tuple(-1, 0, misuse, locations)
                                : nb::make_tuple(static_cast<int>(status), adjoin_error_code(error),
                                                 decode(adjoin_error_message(error)), locations);
  PyErr_SetObject(failure_class().ptr(), details.ptr());
  throw nb::python_error();
}

void note_main_thread() {
  const nb::object thread = nb::module_::import_("threading").attr("main_thread")();
  main_thread() = nb::cast<unsigned long>(thread.attr("ident"));
  pthread_atfork(nullptr, nullptr, [] { main_thread() = PyThread_get_thread_ident(); });
}

bool Unlocked::run_signal_handlers() {
  if (caller_ != main_thread() || caller_ != PyThread_get_thread_ident()) return true;
  if (interrupted_) return false;  // No handler may run while an exception is pending.
  const auto now = std::chrono::steady_clock::now();
  if (now < next_check_) return true;
  const bool first = next_check_ == std::chrono::steady_clock::time_point();
  next_check_ = now + signal_interval;
  if (first) return true;  // A short call never takes the GIL, and one with no loop reads no clock.
  lock();
  interrupted_ = PyErr_CheckSignals() != 0;
  thread_ = PyEval_SaveThread();
  return !interrupted_;
}

void Unlocked::lock() {
  try {
    PyEval_RestoreThread(thread_);
  } catch (...) {
    // An interpreter that is exiting ends its daemon threads by unwinding them, which would abort
    // in the frames above. The thread waits for the process to end instead.
    for (;;) pause();
  }
}

}  // namespace adjoin::python
