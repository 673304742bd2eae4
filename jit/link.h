// Puts objects into executable memory, with their symbols bound.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "gc/fork.h"
#include "jit/compile.h"

namespace adjoin::jit {

// What an object's symbols stand for. All of it must outlive the code.
struct Bindings {
  const Routines* routines = nullptr;
  const Site* const* sites = nullptr;          // one for each of Object::sites
  std::span<const gc::TypeInfo* const> types;  // one for each of Object::types
  // The address of a C function that the host has named. It throws if there is none.
  std::function<const void*(const std::string& name)> functions;
};

// Linked code, which is unmapped with the last copy of this. It must not outlive its linker.
struct Library {
  std::vector<void*> exports;  // the address of each of Object::exports
  std::shared_ptr<void> memory;
};

// Any thread may use it.
class Linker {
 public:
  // Throws ir::Error.
  Library link(const Object& object, const Bindings& bindings);

 private:
  struct Engine;
  gc::SessionMutex mutex_;
  std::shared_ptr<Engine> engine_;  // made when it is first needed
};

}  // namespace adjoin::jit
