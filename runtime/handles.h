// What the C ABI's handles are, and how a failure becomes a status and an error object.
#pragma once

#include <cstdint>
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

// Each handle starts with one, so that a pointer to anything else is noticed.
enum class Mark : std::uint64_t {  // NOLINT(performance-enum-size)
  session = 0xAD101'5E55'0001,
  method,
  thunk,
  tape,
  heap,
  bundle,
  error
};
}  // namespace adjoin::runtime

#define ADJOIN_MARKED_AS(kind)                                  \
  static constexpr auto own_mark = adjoin::runtime::Mark::kind; \
  adjoin::runtime::Mark mark = own_mark

// A handle is one owner among others, so handles can be released in any order.
struct adjoin_session {
  ADJOIN_MARKED_AS(session);
  std::shared_ptr<adjoin::runtime::Session> session;
};
struct adjoin_method {
  ADJOIN_MARKED_AS(method);
  std::shared_ptr<const adjoin::runtime::Method> method;
};
struct adjoin_thunk {
  ADJOIN_MARKED_AS(thunk);
  std::shared_ptr<const adjoin::runtime::Thunk> thunk;
};
struct adjoin_tape {
  ADJOIN_MARKED_AS(tape);
  std::shared_ptr<adjoin::runtime::Tape> tape;
};
struct adjoin_heap {
  ADJOIN_MARKED_AS(heap);
  adjoin::runtime::Session* session;  // which the heap keeps alive
  std::shared_ptr<adjoin::gc::Heap> heap;
};
struct adjoin_error {
  ADJOIN_MARKED_AS(error);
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

template <class T>
concept Handle = requires { T::own_mark; };

template <Handle T>
bool is_valid(const T* handle) {
  return handle != nullptr &&
         gc::load<Mark>(reinterpret_cast<const std::byte*>(handle)) == T::own_mark;
}

template <Handle T>
void release(T* handle) {
  if (is_valid(handle)) delete handle;
}

// Gives `*pointer`, or throws ADJOIN_MISUSE if the parameter of that name is null, or is not the
// kind of handle that its type says.
template <class T>
T& required(T* pointer, const char* name) {
  if (pointer == nullptr) throw gc::Failure(ADJOIN_MISUSE, std::string("`") + name + "` is NULL");
  if constexpr (Handle<T>) {
    if (!is_valid(pointer)) {
      throw gc::Failure(ADJOIN_MISUSE, std::string("`") + name + "` is not a handle of that kind");
    }
  }
  return *pointer;
}

}  // namespace adjoin::runtime
