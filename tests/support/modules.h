// Modules from text, for tests.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "ir/ir.h"

namespace adjoin::testing {

// Parses with the scalar math functions, as "test.ir", and verifies.
ir::Module load(std::string_view text);

// What `load` says of the text, as "file:line:column: message", or "" if it is accepted.
std::string complaint(std::string_view text);

std::string describe(const ir::Error& error);

std::string read_file(const std::filesystem::path& path);

}  // namespace adjoin::testing
