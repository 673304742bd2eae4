// Runs the fuzzers' targets without libFuzzer: on the kept texts, and on some of their seeds.
#include <doctest/doctest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "tests/fuzz/targets.h"
#include "tests/property/program.h"
#include "tests/support/modules.h"

namespace adjoin::fuzz {
namespace {

TEST_CASE("each text that is kept compiles, or is refused, in every mode") {
  for (const auto& file : std::filesystem::directory_iterator(ADJOIN_TESTS_DIR "/fuzz/kept")) {
    INFO(file.path().string());
    const std::string text = testing::read_file(file);
    CHECK_NOTHROW(try_text(text));
    for (std::uint32_t choices = 0; choices < 8; ++choices) {
      CHECK_NOTHROW(try_text(with_choices(text, choices)));
    }
  }
}

TEST_CASE("most changes to the text fuzzer's seeds verify, and then compile") {
  const Inputs seeds = text_seeds();
  REQUIRE(seeds.size() > 200);
  int tried = 0;
  int compiled = 0;
  for (std::size_t k = 1; k < seeds.size(); k += seeds.size() / 40, ++tried) {
    const std::string changed = mutate_text(seeds[k], seeds[k - 1], k);
    INFO(changed);
    if (changed != seeds[k] && try_text(changed) == Reach::used) ++compiled;
  }
  CHECK(compiled > tried / 3);
}

TEST_CASE("the seeds of entries and bundles are accepted, and no part of one is a fault") {
  for (const Target& target : targets) {
    if (target.name == "text") continue;
    int used = 0;
    for (const std::string& seed : target.seeds()) {
      const Reach reach = target.run(seed);
      CHECK(reach != Reach::rejected);
      if (reach == Reach::used) ++used;
      for (std::size_t size = 0; size < seed.size(); size += 1 + (seed.size() / 50)) {
        CHECK(target.run(seed.substr(0, size)) == Reach::rejected);
      }
    }
    CHECK(used == 2);
  }
}

// For `./dev fuzz`.
TEST_CASE("write the fuzzers' seeds" * doctest::skip()) {
  const char* root = std::getenv("ADJOIN_FUZZ_SEEDS");
  REQUIRE(root != nullptr);
  for (const Target& target : targets) {
    Inputs seeds = target.seeds();
    for (std::uint32_t seed = 0; target.name == "text" && seed < 400; ++seed) {
      const std::string text = generate(seed, static_cast<testing::Dialect>(seed / 4 % 4)).text;
      if (text.size() < 2500) seeds.push_back(with_choices(text, seed));
    }
    const auto folder = std::filesystem::path(root) / target.name;
    std::filesystem::create_directories(folder);
    for (std::size_t k = 0; k < seeds.size(); ++k) {
      CHECK((std::ofstream(folder / std::to_string(k), std::ios::binary) << seeds[k]).good());
    }
  }
}

}  // namespace
}  // namespace adjoin::fuzz
