// A temporary cache directory, and a family of small methods to fill it with.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <optional>
#include <string>
#include <vector>

#include "tests/runtime/client.h"
#include "tests/support/folder.h"
#include "tests/support/modules.h"

namespace adjoin::testing {

inline void write_file(const std::filesystem::path& path, const std::string& bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

// k x^2, with k in a callee. It fails at line 3 unless x is positive.
inline std::string parabola(int k) {
  return R"(func @f(%x: f64) -> f64 {
  %positive = gt %x, 0.0
  check #300 "{f} is not positive" %positive, %x
  %kx = call @scale(%x)
  %y = mul %kx, %x
  return %y
}
func @scale(%x: f64) -> f64 {
  %y = mul %x, )" +
         std::to_string(k) + ".0\n  return %y\n}\n";
}

inline Thunk gradient_of(const Session& session, const std::string& text) {
  return session.method(text).thunk(ADJOIN_REVERSE, {ADJOIN_ACTIVE}, {ADJOIN_ACTIVE});
}

inline double slope_at(const Thunk& gradient, double x) {
  double seed = 1;
  double y = 0;
  double slope = 0;
  gradient({&x, &seed}, {&y, &slope}).require();
  return slope;
}

inline bool is_right(const Session& session, int k) {
  return slope_at(gradient_of(session, parabola(k)), 3) == 6.0 * k;
}

inline void put(const Session& session, const std::string& key, const std::string& bytes) {
  adjoin_cache_put(session.handle.get(), key.data(), key.size(), bytes.data(), bytes.size());
}

inline std::optional<std::string> get(const Session& session, const std::string& key) {
  std::size_t size = 0;
  const std::shared_ptr<char> bytes(
      adjoin_cache_get(session.handle.get(), key.data(), key.size(), &size), adjoin_text_free);
  return bytes ? std::optional(std::string(bytes.get(), size)) : std::nullopt;
}

struct Scratch {
  Scratch() = default;
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    std::error_code ignored;
    std::filesystem::permissions(directory, std::filesystem::perms::owner_all, ignored);
  }

  // A new session knows no more than a new process would.
  Session open(adjoin_hooks hooks = {}) {
    hooks.size = sizeof hooks;
    const auto warn = [](void* data, const char* message) {
      static_cast<Scratch*>(data)->warnings.emplace_back(message);
    };
    return Session::with({.size = sizeof(adjoin_session_options),
                          .hooks = &hooks,
                          .data = this,
                          .cache_directory = directory.c_str(),
                          .cache_limit = limit,
                          .warn = warn});
  }

  // How many times a new session compiles to get the right slope of this parabola.
  std::uint64_t compiles(int k, const adjoin_hooks& hooks = {}) {
    const Session session = open(hooks);
    CHECK(is_right(session, k));
    CHECK(session.stats().compiled + session.stats().disk_hits == 1);
    return session.stats().compiled;
  }

  [[nodiscard]] std::vector<std::filesystem::path> entries() const {
    std::vector<std::filesystem::path> found;
    for (const auto& file : std::filesystem::directory_iterator(directory)) {
      if (file.path().extension() == ".adjoin") found.push_back(file.path());
    }
    return found;
  }

  int count_damaged() {
    int count = 0;
    const auto note = [](const adjoin_cache_entry* entry, void* data) {
      *static_cast<int*>(data) += entry->damaged;
      return 0;
    };
    attempt(adjoin_cache_visit, open().handle.get(), +note, &count).require();
    return count;
  }

  Folder folder;
  std::filesystem::path root = folder.path;
  std::filesystem::path directory = root / "made" / "on demand";
  std::uint64_t limit = 1 << 30;
  std::vector<std::string> warnings;
};

}  // namespace adjoin::testing
