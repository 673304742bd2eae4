// Takes and releases Python's Lock and RLock for the tasks of one call, on whatever threads they
// run.
//
// Each lock has a *gate*, which one task passes at a time. Only that task takes the GIL to acquire
// the lock itself, so the others wait without crowding the GIL. It needs no GIL at all while the
// lock is *covered*: held for the whole call, in one of two ways.
//
//   - The calling thread owned the RLock on entry.
//   - A busy Python thread makes each turn at the GIL cost 5 ms. Then a thread of the call's takes
//   a
//     *lease*: it holds the lock across many critical sections, and gives it back after a while. It
//     is a thread because only the one that acquired an RLock may release it.
#pragma once

#include <nanobind/nanobind.h>

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <future>
#include <mutex>
#include <thread>
#include <unordered_map>

namespace adjoin::python {

namespace nb = nanobind;

class Locks {
 public:
  // With the GIL, on the calling thread, as is the destructor. The caller keeps the locks alive.
  explicit Locks(nb::handle locks);

  // The rest are called without the GIL. These two are the hooks, and give false for a failure.
  bool try_lock(void* lock, bool patient, bool& taken);
  bool unlock(void* lock);
  // Ends the leases, once the call has returned.
  void finish();

  // With the GIL: makes pending what Python raised in a hook, if anything.
  void restore_exception();
  // How the program misused a lock, or null.
  [[nodiscard]] const char* misuse() const { return misuse_; }

 private:
  enum class Cover : std::uint8_t { none, caller, lease, expired_lease };
  enum class Answer : std::uint8_t { no, yes, failed };

  struct Gate {
    PyObject* lock = nullptr;
    bool reentrant = false;
    std::mutex mutex;
    std::condition_variable changed;
    Cover cover = Cover::none;
    std::thread::id holder;
    std::size_t depth = 0;
    std::future<void> lease;  // belongs to the holder
  };

  Answer acquire(Gate& gate, bool patient);
  Answer acquire_by_lease(Gate& gate, bool patient);
  void hold_lease(Gate& gate, bool patient, std::promise<Answer> answer);
  static void leave(Gate& gate);
  Answer call(PyObject* name, PyObject* const* arguments, std::size_t count);
  bool misused(const char* message);

  std::unordered_map<void*, Gate> gates_;
  nb::object acquire_, release_, patience_;
  nb::object exception_type_, exception_, traceback_;  // the GIL guards them
  std::atomic<const char*> misuse_ = nullptr;
  std::atomic<bool> gil_is_busy_ = false;
  std::promise<void> finishing_;
  std::shared_future<void> finished_ = finishing_.get_future();
};

}  // namespace adjoin::python
