// Passes tasks through each lock's gate, and calls the lock's own methods under the GIL.
#include "locks.h"

#include <unistd.h>

#include <array>
#include <chrono>
#include <utility>

namespace adjoin::python {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds patience{5};  // of one attempt, after which a safepoint can stop the call
constexpr milliseconds slow_gil{1};
constexpr milliseconds lease_length{20};
const std::thread::id nobody;

// condition_variable::wait would need a newer libstdc++ than manylinux_2_34 allows.
template <class Test>
void wait(std::condition_variable& changed, std::unique_lock<std::mutex>& guard, const Test& test) {
  while (!changed.wait_for(guard, std::chrono::hours(1), test)) {
  }
}

}  // namespace

Locks::Locks(nb::handle locks)
    : acquire_(nb::steal(PyUnicode_InternFromString("acquire"))),
      release_(nb::steal(PyUnicode_InternFromString("release"))),
      patience_(nb::float_(std::chrono::duration<double>(patience).count())) {
  if (!acquire_.is_valid() || !release_.is_valid()) throw nb::python_error();
  for (const nb::handle lock : locks) {
    Gate& gate = gates_[lock.ptr()];
    gate.lock = lock.ptr();
    gate.reentrant = nb::hasattr(lock, "_is_owned");  // as threading.Condition asks it
    if (gate.reentrant && nb::cast<bool>(lock.attr("_is_owned")())) gate.cover = Cover::caller;
  }
}

bool Locks::try_lock(void* lock, bool patient, bool& taken) {
  const auto found = gates_.find(lock);
  if (found == gates_.end()) return misused("this lock was not given to the call");
  Gate& gate = found->second;
  std::unique_lock guard(gate.mutex);
  if (gate.holder == std::this_thread::get_id()) {
    taken = gate.reentrant;
    if (taken) ++gate.depth;
    return taken || !patient ||
           misused(
               "this Lock is already held here, so waiting for it would never end. Use an RLock.");
  }
  const auto is_open = [&] { return gate.holder == nobody && gate.cover != Cover::expired_lease; };
  if (patient) {
    gate.changed.wait_for(guard, patience, is_open);
  } else {  // A lease on its way out is no reason to fail.
    wait(gate.changed, guard, [&] { return gate.holder != nobody || is_open(); });
  }
  taken = is_open();
  if (!taken) return true;
  gate.holder = std::this_thread::get_id();
  gate.depth = 1;
  if (gate.cover != Cover::none) return true;

  guard.unlock();
  const Answer answer =
      gil_is_busy_.exchange(false) ? acquire_by_lease(gate, patient) : acquire(gate, patient);
  taken = answer == Answer::yes;
  if (!taken) leave(gate);
  return answer != Answer::failed;
}

bool Locks::unlock(void* lock) {
  const char* const not_held = "cannot release a lock that was not acquired in this call and task";
  const auto found = gates_.find(lock);
  if (found == gates_.end()) return misused(not_held);
  Gate& gate = found->second;
  bool covered = false;
  {
    const std::scoped_lock guard(gate.mutex);
    if (gate.holder != std::this_thread::get_id()) return misused(not_held);
    if (--gate.depth != 0) return true;
    covered = gate.cover != Cover::none;
  }
  const bool released = covered || call(release_.ptr(), &gate.lock, 1) != Answer::failed;
  leave(gate);
  return released;
}

void Locks::finish() {
  finishing_.set_value();
  for (auto& [lock, gate] : gates_) {
    if (gate.lease.valid()) gate.lease.wait();
  }
}

void Locks::restore_exception() {
  if (!exception_type_.is_valid() || PyErr_Occurred() != nullptr) return;
  PyErr_Restore(exception_type_.release().ptr(), exception_.release().ptr(),
                traceback_.release().ptr());
}

Locks::Answer Locks::acquire(Gate& gate, bool patient) {
  const std::array arguments{gate.lock, patient ? Py_True : Py_False, patience_.ptr()};
  return call(acquire_.ptr(), arguments.data(), patient ? 3 : 2);
}

Locks::Answer Locks::acquire_by_lease(Gate& gate, bool patient) {
  std::future<Answer> answer;
  try {
    std::promise<Answer> promise;
    answer = promise.get_future();
    gate.lease = std::async(std::launch::async, &Locks::hold_lease, this, std::ref(gate), patient,
                            std::move(promise));
  } catch (const std::exception&) {  // There is no thread to be had.
    return acquire(gate, patient);
  }
  return answer.get();
}

void Locks::hold_lease(Gate& gate, bool patient, std::promise<Answer> answer) {
  const auto cover = [&](Cover how) {
    const std::scoped_lock guard(gate.mutex);
    gate.cover = how;
  };
  const Answer acquired = acquire(gate, patient);
  if (acquired == Answer::yes) cover(Cover::lease);
  answer.set_value(acquired);
  if (acquired != Answer::yes) return;

  std::shared_future(finished_).wait_for(lease_length);
  {
    std::unique_lock guard(gate.mutex);
    gate.cover = Cover::expired_lease;
    wait(gate.changed, guard, [&] { return gate.holder == nobody; });
  }
  call(release_.ptr(), &gate.lock, 1);
  cover(Cover::none);
  gate.changed.notify_all();
}

void Locks::leave(Gate& gate) {
  std::unique_lock guard(gate.mutex);
  gate.holder = nobody;
  const bool lease_waits = gate.cover == Cover::expired_lease;
  guard.unlock();
  if (lease_waits) {
    gate.changed.notify_all();
  } else {
    gate.changed.notify_one();
  }
}

// Calls a method of `arguments[0]`, on a thread that Python may never have seen.
Locks::Answer Locks::call(PyObject* name, PyObject* const* arguments, std::size_t count) {
  if (Py_IsInitialized() == 0) {
    misused("cannot use a lock while the interpreter exits");
    return Answer::failed;
  }
  try {
    const auto start = std::chrono::steady_clock::now();
    const PyGILState_STATE state = PyGILState_Ensure();
    if (std::chrono::steady_clock::now() - start > slow_gil) gil_is_busy_ = true;
    // Locks are also released on the way out from a signal handler's exception.
    std::array<PyObject*, 3> pending{};
    PyErr_Fetch(pending.data(), &pending[1], &pending[2]);
    PyObject* result = PyObject_VectorcallMethod(name, arguments, count, nullptr);
    Answer answer = result == Py_False ? Answer::no : Answer::yes;
    if (result == nullptr) {
      std::array<PyObject*, 3> raised{};
      PyErr_Fetch(raised.data(), &raised[1], &raised[2]);
      exception_type_ = nb::steal(raised[0]);
      exception_ = nb::steal(raised[1]);
      traceback_ = nb::steal(raised[2]);
      answer = Answer::failed;
    }
    Py_XDECREF(result);
    PyErr_Restore(pending[0], pending[1], pending[2]);
    PyGILState_Release(state);
    return answer;
  } catch (...) {  // The interpreter is exiting: see Unlocked::lock.
    for (;;) pause();
  }
}

bool Locks::misused(const char* message) {
  const char* none = nullptr;
  misuse_.compare_exchange_strong(none, message);
  return false;
}

}  // namespace adjoin::python
