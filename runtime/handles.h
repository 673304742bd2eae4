// What the C ABI's handles are, and how a failure becomes a status and an error object.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "abi/adjoin.h"
#include "gc/failure.h"
#include "gc/heap.h"

namespace adjoin::runtime {
class Session;
struct Method;
class Thunk;
class Tape;
}  // namespace adjoin::runtime

// A handle is one owner among others, so handles can be released in any order.
struct adjoin_session {
  std::shared_ptr<adjoin::runtime::Session> session;
};
struct adjoin_method {
  std::shared_ptr<const adjoin::runtime::Method> method;
};
struct adjoin_thunk {
  std::shared_ptr<const adjoin::runtime::Thunk> thunk;
};
struct adjoin_tape {
  std::shared_ptr<adjoin::runtime::Tape> tape;
};
struct adjoin_heap {
  adjoin::runtime::Session* session;  // which the heap keeps alive
  std::shared_ptr<adjoin::gc::Heap> heap;
};
struct adjoin_error {
  adjoin::gc::Failure failure;
  std::vector<adjoin_location> locations;  // which point into its trace
};

namespace adjoin::runtime {

// Sets `*error` as adjoin.h says, and gives the status.
adjoin_status report(std::optional<gc::Failure> failure, adjoin_error** error) noexcept;
void free_error(adjoin_error* error) noexcept;

// Runs `work`, and reports whatever it throws.
template <class Work>
adjoin_status guarded(adjoin_error** error, const Work& work) noexcept {
  std::optional<gc::Failure> failure;
  try {
    work();
  } catch (...) {
    failure = gc::Failure::current();
  }
  return report(std::move(failure), error);
}

// Gives `*pointer`, or throws ADJOIN_MISUSE if the parameter of that name is null.
template <class T>
T& required(T* pointer, const char* name) {
  if (pointer == nullptr) throw gc::Failure(ADJOIN_MISUSE, std::string("`") + name + "` is NULL");
  return *pointer;
}

}  // namespace adjoin::runtime
