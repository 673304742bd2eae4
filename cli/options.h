// The command line's grammar.
#pragma once

#include <adjoin.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace adjoin::cli {

enum class Command : std::uint8_t {
  help,
  version,
  check,
  run,
  grad,
  explain,
  emit,
  precompile,
  cache
};
enum class CacheAction : std::uint8_t { list, size, verify, clear };

struct Options {
  Command command = Command::help;
  std::vector<std::string> files;      // one, except for `check` and `precompile`
  std::vector<std::string> arguments;  // literals
  std::vector<std::string> functions;  // only `precompile` uses more than the last
  std::vector<std::string> wrt;  // names or positions; empty means every one that holds floats
  std::vector<std::string> seeds;
  adjoin_listing listing = ADJOIN_LIST_SOURCE;
  adjoin_mode mode = ADJOIN_REVERSE;
  std::vector<adjoin_mode> modes;  // as given
  std::string output;
  CacheAction cache_action = CacheAction::list;
  bool strict = false;
  std::uint64_t tape_budget = 0;
};

// `words` is without the program's name. Throws UsageError.
Options parse_options(std::span<const std::string> words);

std::string_view help_text();

}  // namespace adjoin::cli
