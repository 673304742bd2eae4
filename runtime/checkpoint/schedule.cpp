#include "runtime/checkpoint/schedule.h"

#include <algorithm>
#include <cmath>

namespace adjoin::runtime::checkpoint {
namespace {

// Past this many repetitions the leaf is short, and shortening it more frees little.
constexpr int most_repetitions_tried = 32;
constexpr int most_repetitions = 100;
constexpr double beyond_any_count = 4e18;

// C(checkpoints + repetitions, repetitions)
double reach(std::int64_t checkpoints, std::int64_t repetitions) {
  const std::int64_t smaller = std::min(checkpoints, repetitions);
  double product = 1;
  for (std::int64_t k = 1; k <= smaller && product < beyond_any_count; ++k) {
    product = product * static_cast<double>(checkpoints + repetitions - smaller + k) /
              static_cast<double>(k);
  }
  return std::min(product, beyond_any_count);
}

// How many leaves to run before the next checkpoint, for the fewest repetitions in all. There are
// two leaves or more, and `checkpoints` counts the one at their start.
std::int64_t first_run(std::int64_t leaves, std::int64_t checkpoints) {
  if (checkpoints == 1) return leaves - 1;
  std::int64_t r = 1;
  while (reach(checkpoints, r) < static_cast<double>(leaves)) ++r;
  const std::int64_t run =
      std::min<std::int64_t>(std::llround(reach(checkpoints, r - 1)),
                             leaves - std::llround(reach(checkpoints - 1, r - 1)));
  return std::clamp<std::int64_t>(run, 1, leaves - 1);
}

}  // namespace

Step next_step(std::int64_t blocks, std::int64_t memory, Costs costs) {
  // It is better to pass the mark in a rare leaf than to have no room for the others.
  memory -= std::min(costs.burst, memory / 2);
  if (blocks <= std::max<std::int64_t>(memory / costs.block, 1)) return {};
  std::int64_t leaf = 1;
  std::int64_t spare = 0;
  std::int64_t leaves = blocks;
  // The reach is about leaf * spare^r / r!, which is greatest if the leaf has one share in r + 1.
  for (int r = 1; r <= most_repetitions_tried; ++r) {
    leaf = std::max<std::int64_t>(memory / (r + 1) / costs.block, 1);
    spare = std::max<std::int64_t>((memory - (leaf * costs.block)) / costs.state, 0);
    leaf = std::max(leaf, (memory - (spare * costs.state)) / costs.block);
    leaves = ((blocks - 1) / leaf) + 1;
    if (leaf == 1 || reach(spare + 1, r) >= static_cast<double>(leaves)) break;
  }
  const std::int64_t advance = first_run(leaves, spare + 1) * leaf;
  return {advance, spare > 0};
}

std::int64_t least_memory(std::int64_t blocks, Costs costs) {
  double least = beyond_any_count;
  double leaf = HUGE_VAL;
  for (std::int64_t checkpoints = 1; leaf > 1; ++checkpoints) {
    leaf = std::ceil(static_cast<double>(blocks) / reach(checkpoints, most_repetitions));
    least = std::min(least, static_cast<double>(checkpoints * costs.state) +
                                (leaf * static_cast<double>(costs.block)));
  }
  return std::llround(least) + costs.burst;
}

std::int64_t ample_memory(std::int64_t blocks, Costs costs) {
  const double tape = static_cast<double>(blocks) * static_cast<double>(costs.block);
  // A factor of 2 would do if the length were known in advance.
  const double memory = (2.4 * std::sqrt(tape * static_cast<double>(costs.state))) +
                        (2 * static_cast<double>(costs.block + costs.burst));
  return std::llround(std::min(memory, beyond_any_count));
}

}  // namespace adjoin::runtime::checkpoint
