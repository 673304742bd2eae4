// Dynamic dispatch: an inline cache at each site, a table for the session, and then the host.
#pragma once

#include <atomic>
#include <cstdint>
#include <list>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "gc/fork.h"
#include "runtime/code.h"

namespace adjoin::runtime {

class Call;

// The code for operands of these types. It outlasts all code that can dispatch, so a thread may
// read it without a lock, however long ago it was put in an inline cache.
struct Resolution {
  jit::Target target{};
  const Code* code = nullptr;
  std::vector<const void*> types;
  std::atomic<bool> stale = true;
};

// Any thread may use it.
class Dispatcher {
 public:
  // The target in the site's inline cache for these operands, or null. It takes no lock.
  static const jit::Target* find_cached(const Session& session, const jit::Site& site,
                                        void* const* operands) noexcept;

  // May collect, but reads the operands first. Throws gc::Failure or ir::Error.
  const jit::Target& find(Call& call, const jit::Site& site, void* const* operands);

  // Null stands for every name.
  void invalidate(const char* name);

  // Frees every resolution. No code that has a `dynamic` operation may be in use, or be used again.
  void clear();

  // Adds the code that the `dynamic` operations in this may call, as far as it is known.
  std::vector<const Code*> with_targets(std::vector<const Code*> code);

 private:
  struct Selector {
    std::uint32_t flags = 0;
    bool strict = false;
    std::vector<const void*> types;

    auto operator<=>(const Selector&) const = default;
  };
  struct Name {
    std::uint64_t epoch = 0;  // counts invalidations
    // At most one in each list is not stale.
    std::map<Selector, std::list<Resolution>> resolutions;
  };

  const Resolution& resolve(Call& call, const jit::Site& site, const Selector& selector);

  gc::SessionMutex mutex_;
  std::map<std::string, Name, std::less<>> names_;
};

}  // namespace adjoin::runtime
