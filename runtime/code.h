// Compiled code, and the tables that it is linked to.
#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "gc/failure.h"
#include "jit/compile.h"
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

  // What the program's failure here says, given the words that its message quotes.
  [[nodiscard]] std::string message(const std::array<std::int64_t, 3>& quoted = {}) const;
  // Adds this place, and the calls through which it was inlined, to the failure's trace.
  void add_to(gc::Failure& failure) const noexcept;

  const SiteInfo* info;
  const runtime::Code* code;
  gc::Record frame;                    // of `host`
  mutable runtime::InlineCache cache;  // of `dynamic`
};

namespace adjoin::runtime {

// Compiled code as linked for one method's positions. It lasts as long as its session.
struct Code {
  Key key;  // of `compiled`
  const Compiled* compiled = nullptr;
  std::shared_ptr<const Positions> positions;
  std::deque<jit::Site> sites;
  std::vector<const jit::Site*> site_table;
  std::vector<void*> exports;
};

}  // namespace adjoin::runtime
