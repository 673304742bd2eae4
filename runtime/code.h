// Compiled code, and the tables that it is linked to.
#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "gc/failure.h"
#include "gc/fork.h"
#include "jit/link.h"
#include "runtime/blas.h"
#include "runtime/method.h"

namespace adjoin::runtime {

struct Code;
struct Resolution;

// The methods that a `dynamic` operation has lately called.
struct InlineCache {
  std::array<std::atomic<const Resolution*>, 4> ways{};
  std::atomic<unsigned> misses = 0;
};

// All that compiling a method for one request leaves. It is the same in any session.
struct Compiled {
  jit::Object object;
  jit::Options options;
  std::vector<ir::Location> locations;  // of the sites, with stand-ins for positions
  std::vector<bool> writes;             // see ad::Program
};

}  // namespace adjoin::runtime

struct adjoin::jit::Site {
  Site(const SiteInfo& of, const runtime::Code& in) : info(&of), code(&in) {}

  [[nodiscard]] bool is_dynamic() const { return info->opcode == ir::Opcode::dynamic; }
  // What the program's failure here says, given the words that its message quotes.
  [[nodiscard]] std::string message(const std::array<std::int64_t, 3>& quoted = {}) const;
  // Adds this place, and the calls through which it was inlined, to the failure's trace.
  void add_to(gc::Failure& failure) const noexcept;

  const SiteInfo* info;
  const runtime::Code* code;
  gc::Record frame;                                // of SiteInfo::frame
  mutable runtime::InlineCache cache;              // of `dynamic`
  mutable std::atomic<std::int64_t> recorded = 0;  // bytes, if the code measures its tape
};

namespace adjoin::runtime {

// Compiled code as linked for one method's positions. Thunks and tapes share it with the cache.
struct Code : std::enable_shared_from_this<Code> {
  // A site like one of these that has another message, for a failure that the program catches.
  const jit::Site& reworded(const jit::Site& site, const std::string& message) const;

  Key key;  // of `compiled`
  std::shared_ptr<const Compiled> compiled;
  std::shared_ptr<const Positions> positions;
  std::deque<jit::Site> sites;
  std::vector<const jit::Site*> site_table;
  jit::Library library;
  std::shared_ptr<void> gdb_entry;
  std::unique_ptr<const Blas> blas;  // if it has kernels
  bool is_dynamic_target = false;

 private:
  struct Reworded {
    Reworded(const jit::Site& like, const std::string& message);

    jit::SiteInfo info;
    jit::Site site;
  };

  mutable gc::SessionMutex mutex_;
  mutable std::map<std::pair<const jit::Site*, std::string>, Reworded> reworded_;
};

}  // namespace adjoin::runtime
