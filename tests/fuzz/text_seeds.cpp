// Gathers the IR that the tests and examples hold: in files, in the passes' tests and in strings.
#include <filesystem>
#include <set>
#include <sstream>

#include "ad/pipeline.h"
#include "ir/text/print.h"
#include "tests/fuzz/signatures.h"
#include "tests/fuzz/targets.h"
#include "tests/support/modules.h"

namespace adjoin::fuzz {
namespace {

constexpr std::size_t longest_seed = 4000;

std::string before_the_pass(const std::string& test) {
  std::istringstream lines(test);
  std::string text;
  for (std::string line; std::getline(lines, line);) {
    if (line.size() > 2 && line[0] != '+') text += line.substr(2) + "\n";
  }
  return text;
}

void add_raw_strings(std::string_view source, std::set<std::string>& texts) {
  for (std::size_t at = 0; (at = source.find("R\"(", at)) != std::string_view::npos;) {
    at += 3;
    texts.emplace(source.substr(at, source.find(")\"", at) - at));
  }
}

std::set<std::string> texts_in_the_tree() {
  std::set<std::string> texts;
  for (const char* folder : {ADJOIN_TESTS_DIR, ADJOIN_TESTS_DIR "/../examples"}) {
    for (const auto& file : std::filesystem::recursive_directory_iterator(folder)) {
      const std::filesystem::path extension = file.path().extension();
      if (extension == ".ir") texts.insert(testing::read_file(file));
      if (extension == ".test") texts.insert(before_the_pass(testing::read_file(file)));
      if (extension == ".cpp") add_raw_strings(testing::read_file(file), texts);
    }
  }
  return texts;
}

// The operations that only Adjoin writes can be read back, so they are input too.
std::string derivative_of(const ir::Module& module, ad::Mode mode) {
  const ir::Function* main = module.find(entry_of(module));
  const ir::Function& fn = main != nullptr ? *main : *module.functions.front();
  testing::Random random(0);
  ad::Program program = ad::prepare(module, fn.name, choose_signature(module, fn, mode, random));
  std::ranges::partition(program.module.functions,
                         [&](const auto& each) { return each->name == program.entry; });
  return ir::print(program.module);
}

}  // namespace

Inputs text_seeds() {
  Inputs seeds;
  const auto add = [&](const std::string& text) {
    if (text.size() <= longest_seed) seeds.push_back(with_choices(text, seeds.size()));
  };
  for (const std::string& text : texts_in_the_tree()) {
    if (text.find("func @") == std::string::npos || text.size() > longest_seed) continue;
    add(text);
    try {
      const ir::Module module = testing::load(text);
      if (!module.functions.empty()) add(derivative_of(module, ad::Mode::reverse));
    } catch (const ir::Error& error) {
      if (error.fault() == ir::Fault::internal) throw;
    }
  }
  return seeds;
}

}  // namespace adjoin::fuzz
