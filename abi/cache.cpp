// adjoin.h: the disk cache.
#include <chrono>
#include <string_view>

#include "abi/adjoin.h"
#include "abi/convert.h"
#include "runtime/handles.h"
#include "runtime/session.h"

using adjoin::abi::bytes_at;
using adjoin::runtime::Cache;
using adjoin::runtime::guarded;
using adjoin::runtime::is_valid;
using adjoin::runtime::required;

namespace {

// No key of the host's can be taken for that of some code.
adjoin::runtime::Key host_key(const void* key, std::size_t size) {
  return adjoin::runtime::KeyBuilder().add("host").add(bytes_at(key, size, "key")).key();
}

}  // namespace

const char* adjoin_cache_directory(const adjoin_session* session) {
  if (!is_valid(session)) return nullptr;
  const std::string& path = session->session->cache.directory.path();
  return path.empty() ? nullptr : path.c_str();
}

void adjoin_cache_put(adjoin_session* session, const void* key, size_t key_size, const void* bytes,
                      size_t size) {
  guarded(nullptr, [&] {
    const Cache& cache = required(session, "session").session->cache;
    cache.directory.put(host_key(key, key_size), cache.origin(), "the host's data",
                        bytes_at(bytes, size, "bytes"));
  });
}

char* adjoin_cache_get(adjoin_session* session, const void* key, size_t key_size, size_t* size) {
  char* copy = nullptr;
  guarded(nullptr, [&] {
    const Cache& cache = required(session, "session").session->cache;
    const auto found = cache.directory.get(host_key(key, key_size), cache.origin());
    if (!found.bytes) return;
    copy = adjoin::abi::copy_for_host(*found.bytes);
    if (size != nullptr) *size = found.bytes->size();
  });
  return copy;
}

adjoin_status adjoin_cache_visit(adjoin_session* session,
                                 int (*visit)(const adjoin_cache_entry*, void* data), void* data,
                                 adjoin_error** error) {
  return guarded(error, [&] {
    required(visit, "visit");
    const adjoin_session held = required(session, "session");
    held.session->cache.directory.visit([&](const auto& found) {
      const adjoin_cache_entry entry{
          .file = found.name.c_str(),
          .description = found.description.c_str(),
          .bytes = found.bytes,
          .last_used = std::chrono::duration_cast<std::chrono::seconds>(found.last_used).count(),
          .damaged = found.damaged ? 1 : 0};
      return visit(&entry, data) != 0;
    });
  });
}
