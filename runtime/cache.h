// A session's compiled code, found by what it was compiled from.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "ad/pipeline.h"
#include "jit/link.h"
#include "runtime/code.h"

namespace adjoin::runtime {

// What is asked of a method.
struct Request {
  struct Dynamic {
    std::size_t arity = 0;
    ir::Flags flags;
  };

  ad::Signature signature;  // for the target of a `dynamic` operation, only `strict` counts
  ad::Sharing sharing = ad::Sharing::none;
  std::optional<Dynamic> dynamic;
};

// What the method's session makes of a request. Errors have their real positions.
ad::Program prepare(const Method& method, const Request& request);
jit::Options jit_options(const Method& method, const Request& request);

// Any thread may use it.
class Cache {
 public:
  // Compiles at most once for a key, however many threads ask. `host` is for the blocking hooks.
  // Throws ir::Error or gc::Failure.
  const Code& find(const Method& method, const Request& request, void* host);

  [[nodiscard]] std::uint64_t compiled() const { return compiled_; }
  [[nodiscard]] std::uint64_t hits() const { return hits_; }

 private:
  struct Entry {
    std::mutex compiling;  // never held across a hook
    std::optional<Compiled> compiled;
    std::map<Key, std::unique_ptr<Code>> linked;  // by positions; also guarded by the cache's mutex
  };

  const Code* find_linked(const Key& key, const Method& method);
  const Code& build(const Key& key, const Method& method, const Request& request);
  std::unique_ptr<Code> link(const Compiled& compiled, const Method& method);

  std::mutex mutex_;
  std::map<Key, Entry> entries_;
  jit::Linker linker_;
  std::atomic<std::uint64_t> compiled_ = 0;
  std::atomic<std::uint64_t> hits_ = 0;
};

}  // namespace adjoin::runtime
