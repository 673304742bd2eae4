// Holds an object that refers to LLVM's.
#pragma once

#include <exception>
#include <utility>

namespace adjoin::jit {

// LLVM has no clean-ups for an exception to run, so one leaves its objects half changed. Even to
// destroy them could then crash, so they are leaked.
template <class T>
class Fragile {
 public:
  template <class... Arguments>
  explicit Fragile(Arguments&&... arguments)
      : object_(new T(std::forward<Arguments>(arguments)...)) {}
  Fragile(const Fragile&) = delete;
  Fragile& operator=(const Fragile&) = delete;
  ~Fragile() {
    if (std::uncaught_exceptions() == exceptions_) delete object_;
  }

  T& operator*() const { return *object_; }
  T* operator->() const { return object_; }

 private:
  T* object_;
  int exceptions_ = std::uncaught_exceptions();
};

}  // namespace adjoin::jit
