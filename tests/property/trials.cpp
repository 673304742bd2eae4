#include "tests/property/trials.h"

#include <array>

#include "tests/support/random.h"

namespace adjoin::testing {

namespace {

using ad::Mode;

// One trial of each program is on machine code, for every so many programs.
Trials higher_trials(std::uint64_t seed) {
  Trials trials{{.mode = Mode::forward, .optimise = seed % 5 != 0},
                {.mode = Mode::reverse, .promises = seed % 3 != 0},
                {.mode = Mode::split, .cautious = seed % 4 == 0}};
  if (seed % 7 == 0) trials.push_back(native_trials(seed / 7).front());
  return trials;
}

}  // namespace

// The unoptimised trials come first, so that a fault is blamed on the simplest pipeline that has
// it.
Trials interpreted_trials(std::uint64_t seed) {
  Trials trials;
  for (const bool optimise : {false, true}) {
    const bool cautious = seed % 4 == 0;
    for (const Mode mode : {Mode::primal, Mode::forward, Mode::reverse, Mode::split}) {
      trials.push_back({.mode = mode, .optimise = optimise, .cautious = cautious});
    }
    if (!optimise) continue;
    trials.push_back({.mode = Mode::reverse, .promises = true, .cautious = cautious});
    if (seed % 2 == 1) trials.push_back({.mode = Mode::split, .promises = true});
  }
  return trials;
}

// Compiling is slow, so each program gets one of these.
Trials native_trials(std::uint64_t seed) {
  const Trials all{{.mode = Mode::forward},
                   {.mode = Mode::reverse},
                   {.mode = Mode::split},
                   {.mode = Mode::reverse, .promises = true},
                   {.mode = Mode::split, .promises = true}};
  Trial trial = all[seed % all.size()];
  trial.is_native = true;
  trial.cautious = seed % 3 == 0;
  trial.objects_move = seed % 2 == 0;
  return {trial};
}

Trials batch_trials(std::uint64_t seed) {
  Trials trials = higher_trials(seed);
  for (Trial& trial : trials) trial.width = 2 + (seed / 3 % 2);
  return trials;
}

// Some of them in batches, as a Hessian is.
Trials second_order_trials(std::uint64_t seed) {
  return seed % 5 == 4 ? batch_trials(seed) : higher_trials(seed);
}

// Only machine code takes checkpoints. The interpreter sees that each pass leaves valid IR.
Trials checkpointed_trials(std::uint64_t seed) {
  Trial trial{.mode = seed % 2 == 0 ? Mode::reverse : Mode::split,
              .promises = seed / 2 % 3 == 0,
              .cautious = seed % 7 == 0,
              .objects_move = seed / 2 % 2 == 0,
              .width = seed % 11 == 3 ? 2U : 1U,
              .marks_loops = seed % 9 != 8,
              .is_short_of_room = seed % 5 != 0};
  Trials trials{trial};
  trial.is_native = true;
  trials.push_back(trial);
  return trials;
}

// Forward mode over a gradient that takes checkpoints, as in a product with a Hessian.
Trials checkpointed_second_order_trials(std::uint64_t seed) {
  Trials trials = checkpointed_trials(seed);
  for (Trial& trial : trials) {
    if (seed % 4 != 1) trial.mode = Mode::forward;
  }
  return trials;
}

// Each arrangement wherever it is allowed, and each other transformation for speed off in turn.
ad::Tuning tuning_of(std::uint64_t seed) {
  const std::vector<ir::PlanningOptions> plannings{
      {.may_jam = false, .trusts_costs = false},
      {.may_tile = false, .may_use_lanes = false, .trusts_costs = false},
      {.may_use_lanes = false, .trusts_costs = false},
      {.may_jam = false, .may_pack = false, .trusts_costs = false},
      {}};
  return {.finds_winners = seed % 7 != 1,
          .localises_scratch = seed % 7 != 2,
          .plans_loops = seed % 11 != 3,
          .planning = plannings[seed % plannings.size()]};
}

Trials tuned_trials(std::uint64_t seed) {
  Trial trial{.mode = Mode::reverse, .promises = true, .tuning = tuning_of(seed)};
  if (seed % 3 == 0) {
    trial.mode = std::array{Mode::primal, Mode::forward, Mode::reverse, Mode::split}[seed / 3 % 4];
    trial.promises = false;
  }
  Trial native = trial;
  native.is_native = true;
  native.cautious = seed % 13 == 0;
  return {trial, native};
}

Trials mixed_trials(std::uint64_t seed) {
  Random random(seed ^ 0x5eed);
  Trials trials;
  for (const bool optimise : {false, true}) {
    for (const Mode mode : {Mode::forward, Mode::reverse, Mode::split}) {
      trials.push_back({.mode = mode,
                        .optimise = optimise,
                        .promises = optimise && random.percent(50),
                        .cautious = random.percent(20),
                        .strict = random.percent(10),
                        .verifies_passes = false});
    }
  }
  if (!random.percent(10)) return trials;
  Trial trial = random.among(trials);
  trial.is_native = trial.is_cached = true;
  trial.optimise = random.percent(80);
  trial.objects_move = random.percent(40);
  if (random.percent(12)) trial.width = random.between(2, 3);
  if (random.percent(30)) trial.tuning = tuning_of(random.between(0, 384));
  if (trial.mode != Mode::forward && random.percent(25)) {
    trial.marks_loops = random.percent(80);
    trial.is_short_of_room = random.percent(70);
  }
  trials.push_back(trial);
  return trials;
}

}  // namespace adjoin::testing
