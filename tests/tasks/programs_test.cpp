// Each file in programs/ is an Example.
#include <algorithm>
#include <filesystem>
#include <sstream>

#include "ir/text/print.h"
#include "tests/support/modules.h"
#include "tests/tasks/example.h"

namespace adjoin::testing {
namespace {

const std::vector<Example>& examples() {
  static const std::vector<Example> all = [] {
    std::vector<Example> found;
    for (const auto& file :
         std::filesystem::directory_iterator(ADJOIN_TESTS_DIR "/tasks/programs")) {
      const Example& added = found.emplace_back(file.path().stem(), read_file(file.path()));
      REQUIRE(std::ranges::count(added.gradient, 0.0) < std::ssize(added.gradient));
    }
    return found;
  }();
  REQUIRE(!all.empty());
  return all;
}

TEST_CASE("tasks' programs are printed as they are read") {
  for (const Example& example : examples()) {
    INFO(example.name);
    const std::string printed = print(load(example.text), {.locations = false});
    CHECK(print(load(printed), {.locations = false}) == printed);
  }
}

// A line "; expect: a, no b, no c when fused" says what the derivative has.
TEST_CASE("tasks share and order no more than they must") {
  for (const Example& example : examples()) {
    INFO(example.name);
    const std::string plain = example.check_core(false);
    const std::string fused = example.check_core(true);
    const std::size_t start = example.text.find("; expect:");
    if (start == std::string::npos) continue;
    std::istringstream list(
        example.text.substr(start + 9, example.text.find('\n', start) - start - 9));
    for (std::string claim; std::getline(list, claim, ',');) {
      INFO(claim);
      const bool is_denied = claim.starts_with(" no ");
      const std::size_t condition = claim.find(" when fused");
      std::string words = claim.substr(0, condition).substr(is_denied ? 4 : 1);
      if (words == "accumulate.shared") words = ".shared %";
      const std::string& core = condition == std::string::npos ? plain : fused;
      std::istringstream lines(core);
      bool is_found = false;
      for (std::string line; std::getline(lines, line);) {
        is_found |=
            line.find(words) != std::string::npos && line.find("safepoint") == std::string::npos;
      }
      CHECK(is_found != is_denied);
    }
  }
}

TEST_CASE("tasks' programs have the right derivatives under every scheduler") {
  ThreadHost host;
  for (const Scheduling& scheduling : schedulings(host)) {
    for (const Example& example : examples()) {
      INFO(example.name, " on ", scheduling.name);
      example.check_native(scheduling.session, host);
    }
  }
  CHECK(host.spawned > 0);
  CHECK(host.waited == host.spawned);
}

}  // namespace
}  // namespace adjoin::testing
