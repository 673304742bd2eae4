// What the session's options, and then the environment, say of the cache.
#pragma once

#include <cstdint>
#include <string>

#include "abi/adjoin.h"

namespace adjoin::runtime::store {

// Where warnings go.
struct Warner {
  // Only the first time in this process that the subject comes up.
  void once(const std::string& subject, const std::string& words) const;

  void (*warn)(void* data, const char* message) = nullptr;
  void* data = nullptr;
};

struct Settings {
  explicit Settings(const adjoin_session_options& options);

  Warner warner;
  std::string directory;  // absolute, or empty if there is no disk cache
  std::uint64_t limit;    // in bytes
  bool explains;          // whether to say where each thunk's code came from
  bool shows_to_gdb;
  bool shows_to_perf;
};

// Writes one line to the standard error.
void say(const std::string& words);

}  // namespace adjoin::runtime::store
