// Keeps a cache directory under its limit, with no lock, and seldom reading the whole of it.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/store/file.h"

namespace adjoin::runtime::store {

// An entry's name is 32 hexadecimal digits, a dash, 16 more, and this. Nothing else is ever removed
// but an entry's temporary file, so the directory may hold the user's own files too.
inline constexpr std::string_view entry_suffix = ".adjoin";

struct Listed {
  std::string name;
  std::uint64_t bytes = 0;
  std::chrono::nanoseconds last_used{};  // since 1970
};

// The entries, least recently used first. Removes the temporary files of writers that died.
std::vector<Listed> list_entries(const File& directory);

// Counts an entry that is about to be written, and evicts others if there is no room for it.
// False if it could never fit.
bool make_room(const File& directory, std::uint64_t bytes, std::uint64_t limit);

}  // namespace adjoin::runtime::store
