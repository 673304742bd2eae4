// The C functions that a host has named. Code refers to one by its name alone, so it can be cached.
#pragma once

#include <map>
#include <string>

#include "gc/fork.h"

namespace adjoin::runtime {

// Any thread may use it. A name keeps its address for good, so linked code is never stale.
class FunctionTable {
 public:
  // Throws ADJOIN_MISUSE if the name has another address.
  void bind(const std::string& name, const void* address);
  // Null if the name is not bound.
  [[nodiscard]] const void* find(const std::string& name) const;
  // Throws ADJOIN_MISUSE if it is not.
  [[nodiscard]] const void* at(const std::string& name) const;

 private:
  mutable gc::SessionMutex mutex_;
  std::map<std::string, const void*> addresses_;
};

}  // namespace adjoin::runtime
