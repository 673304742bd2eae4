#include "runtime/functions.h"

#include "gc/failure.h"

namespace adjoin::runtime {

void FunctionTable::bind(const std::string& name, const void* address) {
  const std::scoped_lock lock(mutex_);
  if (addresses_.try_emplace(name, address).first->second != address) {
    throw gc::Failure(ADJOIN_MISUSE, "the function \"" + name +
                                         "\" is already bound to another address: give this one "
                                         "a name of its own");
  }
}

const void* FunctionTable::find(const std::string& name) const {
  const std::scoped_lock lock(mutex_);
  const auto found = addresses_.find(name);
  return found == addresses_.end() ? nullptr : found->second;
}

const void* FunctionTable::at(const std::string& name) const {
  if (const void* address = find(name)) return address;
  throw gc::Failure(ADJOIN_MISUSE, "the method calls the C function \"" + name +
                                       "\", which has no address: give it one with "
                                       "adjoin_session_bind_function before making the thunk");
}

}  // namespace adjoin::runtime
