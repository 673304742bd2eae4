// A session's compiled code, found by what it was compiled from: in memory, in a bundle or on disk.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "gc/fork.h"
#include "runtime/request.h"
#include "runtime/store/bundle.h"
#include "runtime/store/directory.h"
#include "runtime/store/settings.h"

namespace adjoin::runtime {

// Any thread may use it.
class Cache {
 public:
  Cache(Session& session, const store::Settings& settings);

  // Compiles at most once for a key, however many threads ask. `host` is for the blocking hooks.
  // The code must not outlive the session. Throws ir::Error or gc::Failure.
  std::shared_ptr<const Code> find(const Method& method, const Request& request, void* host);

  // Looks in this bundle too, for as long as someone else holds it.
  void add(const std::shared_ptr<const store::Bundle>& bundle);
  // See adjoin_session_unload.
  void unload();

  [[nodiscard]] store::Origin origin() const;
  adjoin_cache_stats stats();

  const store::Directory directory;

 private:
  struct Job {
    Key key;
    const Method& method;
    const Request& request;
  };
  struct Entry {
    gc::SessionMutex building;  // never held across a hook
    std::shared_ptr<const Compiled> compiled;
    std::map<Key, std::shared_ptr<const Code>>
        linked;  // by positions; guarded by the cache's mutex
  };

  std::shared_ptr<const Code> find_linked(const Key& key, const Method& method);
  store::Found find_bundled(const Key& key, const store::Origin& here);
  std::shared_ptr<const Code> build(const Job& job);
  // Gives the entry its compiled code, and says where that came from.
  std::string obtain(const Job& job, Entry& entry, jit::Stopwatch& stopwatch);
  std::shared_ptr<const Code> link(const Job& job, std::shared_ptr<const Compiled> compiled);
  [[nodiscard]] bool wants_lines() const {
    return settings_.shows_to_gdb || settings_.shows_to_perf;
  }
  void show_to_tools(Code& code) const;

  Session& session_;
  const store::Settings settings_;
  jit::Linker linker_;
  gc::SessionMutex mutex_;
  std::map<Key, std::shared_ptr<Entry>> entries_;
  std::vector<std::weak_ptr<const store::Bundle>> bundles_;
  std::atomic<std::uint64_t> compiled_ = 0;
  std::atomic<std::uint64_t> memory_hits_ = 0;
  std::atomic<std::uint64_t> disk_hits_ = 0;
  std::atomic<std::uint64_t> bundle_hits_ = 0;
};

}  // namespace adjoin::runtime
