// libFuzzer's entry points, for the target that ADJOIN_FUZZ names.
#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>

#include "tests/fuzz/targets.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t room);

namespace {

using adjoin::fuzz::Target;

const Target& target() {
  static const Target* const chosen = [] {
    const char* name = std::getenv("ADJOIN_FUZZ");
    for (const Target& each : adjoin::fuzz::targets) {
      if (name != nullptr && each.name == name) return &each;
    }
    std::fputs("set ADJOIN_FUZZ to text, entry or bundle\n", stderr);
    std::_Exit(2);
  }();
  return *chosen;
}

// How many inputs got how far.
struct Tally {
  ~Tally() {
    std::fprintf(stderr, "inputs rejected: %zu, read: %zu, used: %zu\n", counts[0], counts[1],
                 counts[2]);
  }

  std::array<std::size_t, 3> counts{};
};

std::string_view view_of(const std::uint8_t* data, std::size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static Tally tally;
  try {
    ++tally.counts.at(static_cast<std::size_t>(target().run(view_of(data, size))));
  } catch (const std::exception& fault) {
    std::fprintf(stderr, "FAULT: %s\n", fault.what());
    std::abort();
  }
  return 0;
}

// Half of the changes to text are to its bytes, for the lexer and the parser.
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t room, unsigned seed) {
  static std::string donor;
  if (target().name != "text" || seed % 2 == 0) return LLVMFuzzerMutate(data, size, room);
  const std::string input(view_of(data, size));
  const std::string changed = adjoin::fuzz::mutate_text(input, seed % 3 == 0 ? "" : donor, seed);
  if (seed % 32 == 1) donor = input;
  if (changed == input || changed.size() > room) return LLVMFuzzerMutate(data, size, room);
  std::ranges::copy(changed, data);
  return changed.size();
}
// NOLINTEND(readability-identifier-naming)
