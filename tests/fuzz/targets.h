// What the fuzzers try on each input. A target returns if Adjoin did its job or refused cleanly,
// and any exception that leaves it is a fault in Adjoin.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace adjoin::fuzz {

// How far an input got.
enum class Reach : std::uint8_t {
  rejected,  // by the parser, the verifier or a decoder
  read,      // but no code came of it
  used,      // compiled or linked
};

using Inputs = std::vector<std::string>;

// IR text must print and parse back, and compile in the way that its first line chooses.
Reach try_text(std::string_view input);
// The same text, with a first line that stands for those choices. Modes are the number modulo 4.
std::string with_choices(std::string_view input, std::uint32_t choices);
// Usually the result verifies, if the input does. Lines may be taken from `donor`.
std::string mutate_text(std::string_view input, std::string_view donor, std::uint64_t seed);
// The IR in the tests and examples, and the core form of the derivatives of some of it.
Inputs text_seeds();

// The first byte of these inputs says how much of the file is made valid around the rest, so that
// most get past the checksum. No machine code from an input is ever linked.
Reach try_entry(std::string_view input);
Inputs entry_seeds();
Reach try_bundle(std::string_view input);
Inputs bundle_seeds();

struct Target {
  std::string_view name;
  Reach (*run)(std::string_view);
  Inputs (*seeds)();
};

inline constexpr Target targets[] = {{"text", try_text, text_seeds},
                                     {"entry", try_entry, entry_seeds},
                                     {"bundle", try_bundle, bundle_seeds}};

inline void expect(bool holds, const std::string& otherwise) {
  if (!holds) throw std::logic_error(otherwise);
}

}  // namespace adjoin::fuzz
