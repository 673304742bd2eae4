// Which ways of differentiating to try on the program of each seed.
#pragma once

#include <cstdint>
#include <vector>

#include "tests/property/differential.h"

namespace adjoin::testing {

using Trials = std::vector<Trial>;

ad::Tuning tuning_of(std::uint64_t seed);

Trials interpreted_trials(std::uint64_t seed);
Trials native_trials(std::uint64_t seed);
Trials tuned_trials(std::uint64_t seed);
Trials batch_trials(std::uint64_t seed);
Trials checkpointed_trials(std::uint64_t seed);
// For a program that itself takes a derivative.
Trials second_order_trials(std::uint64_t seed);
Trials checkpointed_second_order_trials(std::uint64_t seed);

// Each mode with and without optimisation, and for some seeds any mixture of the other choices.
Trials mixed_trials(std::uint64_t seed);

}  // namespace adjoin::testing
