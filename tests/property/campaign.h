// Tries many random programs, and reports the smallest form of each that goes wrong.
//
// ADJOIN_PROPERTY_SEED is the first seed, and ADJOIN_PROPERTY_COUNT how many each test tries.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "tests/property/trials.h"

namespace adjoin::testing {

struct Case {
  Program program;
  Trials trials;
};

// What became of the programs. Each is counted once among the first five.
struct Tally {
  std::uint64_t varying = 0;
  std::uint64_t flat = 0;
  std::uint64_t failing = 0;          // as the oracle does
  std::uint64_t wild = 0;             // and so not compared
  std::uint64_t ill_conditioned = 0;  // with a difference that rounding explains
  std::uint64_t trials = 0;           // that agreed
  std::uint64_t native_trials = 0;
  std::uint64_t refused_trials = 0;  // with one of the errors that the manual lists

  [[nodiscard]] std::string text() const;
};

// Fails the running test on a fault, or if too few programs were worth comparing.
Tally run_campaign(std::uint64_t usual_count, const std::function<Case(std::uint64_t seed)>& make);

}  // namespace adjoin::testing
