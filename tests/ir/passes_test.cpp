// Runs the passes' file tests, tests/ir/<pass>/*.test.
//
// A file holds a module before and after the passes on its `; pass:` line. A line that starts with
// `-` is only in the first, and one with `+` only in the second. Both must verify, and behave alike
// on generated arguments. ADJOIN_UPDATE_TESTS=1 rewrites the files to what the passes now give.
#include <doctest/doctest.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <optional>
#include <set>
#include <sstream>
#include <string>
#include <vector>

#include "ir/interpreter/interpreter.h"
#include "ir/passes/registry.h"
#include "ir/text/print.h"
#include "ir/verify.h"
#include "tests/support/inventory.h"
#include "tests/support/modules.h"
#include "tests/support/sampler.h"
#include "tests/support/slopes.h"

namespace adjoin::testing {
namespace {

using Lines = std::vector<std::string>;

constexpr int samples = 24;

Lines split_lines(const std::string& text) {
  Lines lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

struct FileTest {
  explicit FileTest(const std::filesystem::path& path) {
    constexpr std::string_view marker = "; pass:";
    for (const std::string& line : split_lines(read_file(path))) {
      const std::string content = line.substr(std::min<std::size_t>(line.size(), 2));
      if (content.starts_with(marker)) {
        std::istringstream names(content.substr(marker.size()));
        for (std::string name; names >> name;) passes.push_back(name);
      }
      if (content.starts_with(";") && before.empty()) {
        preamble += content + "\n";
        continue;
      }
      if (!line.starts_with("+")) before += content + "\n";
      if (!line.starts_with("-")) after += content + "\n";
    }
  }

  std::string preamble;
  std::vector<std::string> passes;
  std::string before;
  std::string after;
};

// Marks the lines that are not in a longest common subsequence.
std::string merge(const Lines& before, const Lines& after) {
  std::vector common(before.size() + 1, std::vector<int>(after.size() + 1));
  for (std::size_t i = before.size(); i-- > 0;) {
    for (std::size_t j = after.size(); j-- > 0;) {
      common[i][j] = before[i] == after[j] ? common[i + 1][j + 1] + 1
                                           : std::max(common[i + 1][j], common[i][j + 1]);
    }
  }
  std::string merged;
  const auto write = [&](char mark, const std::string& line) {
    std::string marked = mark + (" " + line);
    merged += marked.erase(marked.find_last_not_of(' ') + 1) + "\n";
  };
  for (std::size_t i = 0, j = 0; i < before.size() || j < after.size();) {
    if (i < before.size() && j < after.size() && before[i] == after[j]) {
      write(' ', before[i++]);
      ++j;
    } else if (j == after.size() || (i < before.size() && common[i + 1][j] >= common[i][j + 1])) {
      write('-', before[i++]);
    } else {
      write('+', after[j++]);
    }
  }
  return merged;
}

// Calls `name` on arguments made for its namesake in `original`. Values go in and come out by the
// leaf, since a pass may have flattened them.
Snapshot observe(const ir::Module& module, const ir::Module& original, const std::string& name,
                 int seed) {
  Heap heap;
  Sampler sampler(original, heap, seed, 1 + (seed % 5));
  Inventory memory;
  Data all_leaves;
  for (const ir::Value* parameter : original.find(name)->body.arguments) {
    const Datum argument = sampler.value(parameter->type);
    memory.add(parameter->type, argument);
    std::ranges::copy(leaves_of(parameter->type, argument), std::back_inserter(all_leaves));
  }
  const ir::Function& fn = *module.find(name);
  Data arguments;
  std::span<const Datum> rest = all_leaves;
  for (const ir::Value* parameter : fn.body.arguments) {
    const std::size_t count = ir::interpreter::leaf_count(parameter->type);
    arguments.push_back(heap.assemble(parameter->type, rest.first(count)));
    rest = rest.subspan(count);
  }

  std::string effects;
  const auto host = [&](const ir::Op& op, const Data&) -> ir::interpreter::Outcome {
    effects += "\ncalls " + op.symbol;
    return {.failure = ir::interpreter::Failure{.code = ir::failure::host}};
  };
  const auto outcome = interpret(module, name, arguments, heap, {slope, host, host, 100'000});
  memory.refresh();
  for (std::size_t k = 0; k < outcome.results.size(); ++k) {
    const ir::Type& type = fn.body.yields[k]->type;
    const Data parts = leaves_of(type, outcome.results[k]);
    for (std::size_t j = 0; j < parts.size(); ++j) memory.add(leaves(type)[j].type, parts[j]);
  }
  Snapshot snapshot = memory.snapshot();
  if (outcome.failure) effects += "\nfails with " + std::to_string(outcome.failure->code);
  snapshot.structure.insert(0, effects);
  return snapshot;
}

void check_same_behaviour(const ir::Module& before, const ir::Module& after) {
  const std::string& name = before.functions.front()->name;
  int compared = 0;
  for (int seed = 0; seed < samples; ++seed) {
    Snapshot expected;
    try {
      expected = observe(before, before, name, seed);
    } catch (const ir::Error&) {
      continue;  // these arguments break one of the input's own promises
    }
    CAPTURE(seed);
    CHECK(difference(observe(after, before, name, seed), expected, 1e-6) == "");
    ++compared;
  }
  CHECK(compared > 0);
}

void run_file(const std::filesystem::path& path) {
  const FileTest test(path);
  REQUIRE_MESSAGE(!test.passes.empty(), "the file needs a `; pass:` line");
  ir::Module module = load(test.before);
  for (const std::string& name : test.passes) {
    const auto passes = ir::named_passes();
    const auto pass = std::ranges::find(passes, name, &ir::NamedPass::name);
    REQUIRE_MESSAGE(pass != passes.end(), "there is no pass ", name);
    pass->run(module);
    verify(module);
  }
  check_same_behaviour(load(test.before), module);

  const std::string merged =
      merge(split_lines(test.preamble + test.before), split_lines(test.preamble + print(module)));
  if (std::getenv("ADJOIN_UPDATE_TESTS") != nullptr) {
    std::ofstream(path) << merged;
    return;
  }
  const ir::PrintOptions nameless{.names = false};
  const bool matches = print(module, nameless) == print(load(test.after), nameless);
  CHECK_MESSAGE(matches, "the passes now give:\n", merged);
}

TEST_CASE("each pass turns its file tests' input into their output, which behaves alike") {
  std::set<std::filesystem::path> paths;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(ADJOIN_TESTS_DIR "/ir")) {
    if (entry.path().extension() == ".test") paths.insert(entry.path());
  }
  REQUIRE(!paths.empty());
  for (const std::filesystem::path& path : paths) {
    INFO(path.string());
    try {
      run_file(path);
    } catch (const ir::Error& error) {
      FAIL_CHECK(describe(error));
    }
  }
}

}  // namespace
}  // namespace adjoin::testing
