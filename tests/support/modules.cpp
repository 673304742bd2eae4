// Modules from text, for tests.
#include "tests/support/modules.h"

#include <fstream>
#include <sstream>
#include <stdexcept>

#include "ir/text/parse.h"
#include "ir/verify.h"
#include "rules/scalar.h"

namespace adjoin::testing {

ir::Module load(std::string_view text) {
  ir::Module module = ir::parse(text, "test.ir", rules::find_primitive);
  ir::verify(module);
  return module;
}

std::string complaint(std::string_view text) {
  try {
    load(text);
  } catch (const ir::Error& error) {
    return describe(error);
  }
  return "";
}

std::string describe(const ir::Error& error) {
  const ir::SourcePosition& at = error.position();
  return at.file + ":" + std::to_string(at.line) + ":" + std::to_string(at.column) + ": " +
         error.what();
}

std::string read_file(const std::filesystem::path& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path.string());
  std::ostringstream content;
  content << file.rdbuf();
  return content.str();
}

}  // namespace adjoin::testing
