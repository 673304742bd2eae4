// A setting that makes no sense costs a warning, never the session.
#include "runtime/store/settings.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <mutex>
#include <set>

#include "gc/fork.h"

namespace adjoin::runtime::store {
namespace {

constexpr std::uint64_t default_limit = std::uint64_t{1} << 30;

// A program that runs with another user's rights takes no orders from its environment.
std::string variable(const char* name) {
  const char* value = secure_getenv(name);
  return value != nullptr ? value : "";
}

std::string lower_case(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char c) { return std::tolower(c); });
  return text;
}

bool is_on(const char* name, bool by_default, const Warner& warner) {
  const std::string value = lower_case(variable(name));
  if (value == "on" || value == "1") return true;
  if (value == "off" || value == "0") return false;
  if (!value.empty()) warner.once(name, name + std::string(" is ignored: set it to on or off"));
  return by_default;
}

std::string directory_from_environment(const Warner& warner) {
  if (!is_on("ADJOIN_CACHE", true, warner)) return "";
  if (std::string chosen = variable("ADJOIN_CACHE_DIR"); !chosen.empty()) return chosen;
  if (const auto base = variable("XDG_CACHE_HOME"); base.starts_with('/')) return base + "/adjoin";
  if (const auto home = variable("HOME"); !home.empty()) return home + "/.cache/adjoin";
  warner.once("HOME", "there is no disk cache, since HOME is not set: set ADJOIN_CACHE_DIR");
  return "";
}

std::uint64_t limit_from_environment(const Warner& warner) {
  const std::string value = lower_case(variable("ADJOIN_CACHE_LIMIT"));
  if (value.empty()) return default_limit;
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), number);
  int shift = 0;
  for (const std::string_view unit : {"", "k", "m", "g"}) {
    if (error == std::errc() && unit == end && number <= UINT64_MAX >> shift)
      return number << shift;
    shift += 10;
  }
  warner.once("ADJOIN_CACHE_LIMIT",
              "ADJOIN_CACHE_LIMIT is ignored: give a size such as 500M or 2G");
  return default_limit;
}

}  // namespace

Settings::Settings(const adjoin_session_options& options)
    : warner{options.warn, options.data},
      directory(options.cache_directory != nullptr ? options.cache_directory
                                                   : directory_from_environment(warner)),
      limit(options.cache_limit != 0 ? options.cache_limit : limit_from_environment(warner)),
      explains(is_on("ADJOIN_EXPLAIN", false, warner)),
      shows_to_gdb(is_on("ADJOIN_GDB", false, warner)),
      shows_to_perf(is_on("ADJOIN_PERF", false, warner)) {
  // The host may change its working directory later.
  std::error_code ignored;
  if (!directory.empty()) directory = std::filesystem::absolute(directory, ignored);
  if (limit == 0) directory.clear();
}

void say(const std::string& words) { std::fputs(("adjoin: " + words + "\n").c_str(), stderr); }

void Warner::once(const std::string& subject, const std::string& words) const {
  static gc::SessionMutex mutex;
  // Never destroyed, since a thread may still be compiling while the process exits.
  static auto& warned = *new std::set<std::string>;
  if (const std::scoped_lock lock(mutex); !warned.insert(subject).second) return;
  if (warn != nullptr) {
    warn(data, words.c_str());
  } else {
    say("warning: " + words);
  }
}

}  // namespace adjoin::runtime::store
